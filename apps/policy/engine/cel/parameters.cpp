#include "apps/policy/engine/cel/parameters.h"

#include "keelson/api/schema.h"
#include "keelson/value/json.h"

namespace keelson::policy {

Result<Parameters> Parameters::compile(const Field& kind, const Field& reference,
                                       const Value& expressions) {
  Parameters compiled;
  if (!kind || !reference) return compiled;
  compiled.api_version_ = kind["apiVersion"].text();
  compiled.kind_ = kind["kind"].text();
  compiled.ns_ = reference["namespace"].text();
  compiled.name_ = reference["name"].text();
  const Field selector = reference["selector"];
  if (compiled.name_.empty() != static_cast<bool>(selector)) {
    return reference.fault("needs either a name or a selector");
  }
  KEELSON_TRY(compiled.selector_, selector.blame(LabelSelector::from_value(selector.value())));
  compiled.may_be_missing_ = reference["parameterNotFoundAction"].text() == "Allow";
  compiled.as_list_ = selector && to_json(expressions).contains("params.items");
  return compiled;
}

Result<std::vector<Value>> Parameters::find_in(Cluster& cluster, std::string_view ns) const {
  if (name_.empty()) {
    KEELSON_TRY(std::vector<Value> objects, cluster.list(api_version_, kind_, ns));
    std::erase_if(objects, [&](const Value& one) {
      return !selector_.matches(one.at({"metadata", "labels"}));
    });
    return objects;
  }
  const Result<Value> object = cluster.get(api_version_, kind_, ns, name_);
  if (object) return std::vector{*object};
  if (object.error().reason() == "NotFound") return std::vector<Value>();
  return object.error();
}

Result<std::vector<Value>> Parameters::find(Evaluation& evaluation) const {
  if (kind_.empty()) return std::vector<Value>(1);
  Cluster& cluster = evaluation.cluster();
  std::string_view ns = ns_.empty() ? evaluation.request().ns : ns_;
  const BuiltinKind* builtin = find_builtin_kind(api_version_, kind_);
  if (builtin != nullptr && !builtin->namespaced) ns = {};
  KEELSON_TRY(std::vector<Value> found, find_in(cluster, ns));
  // Offline, nothing says whether a custom kind is namespaced, so the policy's namespace is tried
  // too.
  if (found.empty() && ns_.empty() && !cluster.offers(Cluster::Source::config_map)) {
    KEELSON_TRY(found, find_in(cluster, evaluation.policy().ns));
  }
  if (found.empty() && !may_be_missing_) return fail("no params found: there is no such {}", kind_);
  if (!as_list_ || found.empty()) return found;
  return std::vector{Value::map({{"items", Value::take_array(found)}})};
}

}  // namespace keelson::policy

#include "apps/policy/engine/generated.h"

namespace keelson::policy {
namespace {

Value with_generate_label(const Value& object, std::string_view name, std::string_view text) {
  return object.with({"metadata", "labels", std::string(kGenerateLabelPrefix).append(name)}, text);
}

// `role` is "trigger" or "source".
Value with_origin_labels(Value object, std::string_view role, const Value& origin) {
  const std::string_view api_version = origin["apiVersion"].as_string();
  const std::size_t slash = api_version.find('/');
  const auto label = [&](std::string_view part, std::string_view text) {
    object = with_generate_label(object, fmt::format("{}-{}", role, part), text);
  };
  label("group", slash == std::string_view::npos ? "" : api_version.substr(0, slash));
  label("version", api_version.substr(slash + 1));
  label("kind", origin["kind"].as_string());
  label("namespace", origin.at({"metadata", "namespace"}).as_string());
  label("uid", origin.at({"metadata", "uid"}).as_string());
  return object;
}

}  // namespace

Result<Generated> generate_object(Evaluation& evaluation, const Value& object) {
  const std::string_view kind = object["kind"].as_string();
  if (kind.empty() || object.at({"metadata", "name"}).as_string().empty()) {
    return fail("the generated object needs a kind and a name");
  }
  KEELSON_CHECK(evaluation.cluster().check_reach(object["apiVersion"].as_string(), kind,
                                                 object.at({"metadata", "namespace"}).as_string()));
  Value labelled = object.with({"metadata", "labels", kManagedByLabel}, "kyverno");
  labelled = with_generate_label(labelled, "policy-name", evaluation.policy().name);
  labelled = with_generate_label(labelled, "policy-namespace", evaluation.policy().ns);
  labelled = with_generate_label(labelled, "rule-name", evaluation.rule().name());
  return Generated{with_origin_labels(labelled, "trigger", evaluation.request().subject())};
}

Result<Generated> generate_clone(Evaluation& evaluation, const Value& source, std::string_view ns,
                                 std::string_view name) {
  Value metadata = source["metadata"].with("name", name);
  for (const std::string_view key :
       {"uid", "resourceVersion", "creationTimestamp", "selfLink", "managedFields"}) {
    metadata = metadata.without(key);
  }
  if (metadata["namespace"].as_string() != ns) metadata = metadata.without("ownerReferences");
  metadata = ns.empty() ? metadata.without("namespace") : metadata.with("namespace", ns);
  const Value copy = with_generate_label(source.with("metadata", metadata), "clone-source", "");
  KEELSON_TRY(Generated generated,
              generate_object(evaluation, with_origin_labels(copy, "source", source)));
  generated.source = source;
  return generated;
}

}  // namespace keelson::policy

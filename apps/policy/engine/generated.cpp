#include "apps/policy/engine/generated.h"

#include <cctype>

#include "keelson/api/names.h"
#include "keelson/api/schema.h"
#include "keelson/value/json.h"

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

// A variable that is a whole value keeps its type, but the API server takes only strings here.
Value with_text_metadata(Value object) {
  const Value metadata = object["metadata"];
  for (const std::string_view field : {"labels", "annotations"}) {
    for (const Member& pair : metadata[field].members()) {
      if (pair.value.is_string()) continue;
      object = object.with({"metadata", field, pair.name()},
                           pair.value.is_null() ? "" : to_json(pair.value));
    }
  }
  return object;
}

}  // namespace

std::string name_as_label(std::string_view name) {
  if (is_label_value(name)) return std::string(name);
  constexpr std::size_t kKeptBytes = 46;
  // FNV-1a, because stored labels need a hash that never changes.
  std::uint64_t hash = 0xcbf29ce484222325;
  std::string kept;
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    hash = (hash ^ byte) * 0x100000001b3;
    if (std::isalnum(byte) != 0) {
      kept += c;
    } else if (!kept.empty() && !kept.ends_with('-')) {
      kept += '-';
    }
  }
  return fmt::format("{:.{}}{}{:016x}", kept, kKeptBytes, kept.empty() ? "" : "-", hash);
}

Result<Generated> generate_object(Evaluation& evaluation, const Value& object) {
  const std::string_view kind = object["kind"].as_string();
  if (kind.empty() || object.at({"metadata", "name"}).as_string().empty()) {
    return fail("the generated object needs a kind and a name");
  }
  KEELSON_CHECK(evaluation.cluster().check_reach(object["apiVersion"].as_string(), kind,
                                                 object.at({"metadata", "namespace"}).as_string()));
  Value labelled =
      with_text_metadata(object).with({"metadata", "labels", kManagedByLabel}, "kyverno");
  labelled = with_generate_label(labelled, "policy-name", name_as_label(evaluation.policy().name));
  labelled = with_generate_label(labelled, "policy-namespace", evaluation.policy().ns);
  labelled = with_generate_label(labelled, "rule-name", name_as_label(evaluation.rule().name()));
  const Value& trigger = evaluation.request().subject();
  const std::string_view trigger_name = trigger.at({"metadata", "name"}).as_string();
  if (evaluation.policy().is_cel_kind() && is_label_value(trigger_name)) {
    labelled = with_generate_label(labelled, "trigger-name", trigger_name);
  }
  return Generated{with_origin_labels(labelled, "trigger", trigger)};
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

Result<> generate_into(Evaluation& evaluation, std::string_view ns, const Value& given,
                       std::vector<Generated>& generated) {
  const bool is_list = given["items"].is_array() && !given["metadata"].contains("name");
  for (const Value& object : is_list ? given["items"].items() : std::span(&given, 1)) {
    KEELSON_CHECK(evaluation.step());
    const BuiltinKind* builtin =
        find_builtin_kind(object["apiVersion"].as_string(), object["kind"].as_string());
    const std::string_view into = builtin != nullptr && !builtin->namespaced ? "" : ns;
    const Value& metadata = object["metadata"];
    const Value placed = into.empty() ? object.without({"metadata", "namespace"})
                                      : object.with({"metadata", "namespace"}, into);
    KEELSON_TRY(Generated one,
                metadata.contains("uid")
                    ? generate_clone(evaluation, object, into, metadata["name"].as_string())
                    : generate_object(evaluation, placed));
    generated.push_back(std::move(one));
  }
  return {};
}

}  // namespace keelson::policy

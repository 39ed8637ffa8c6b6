#include "apps/controller_manager/workloads/listed_scale.h"

#include "keelson/api/schema.h"
#include "keelson/base/text.h"

namespace keelson::controller_manager {
namespace {

// Null when there is none.
Task<Result<Value>> list_by_name(Client client, Resource resource, Key key) {
  const Query query{
      .resource = resource,
      .ns = resource.namespaced ? std::string(key.ns()) : "",
      .fields = FieldSelector({{.field = "metadata.name", .value = std::string(key.name())}})};
  KEELSON_CO_TRY(const std::vector<Object> found, co_await client.list(query));
  co_return found.empty() ? Value() : found.front().value();
}

// By a path such as ".spec.replicas".
Value at_scale_path(Value object, const Value& path) {
  if (!path.as_string().starts_with('.')) return {};
  for (const std::string_view field : split(path.as_string().substr(1), '.'))
    object = Value(object[field]);
  return object;
}

std::string builtin_selector(const Value& owner, const Resource& resource) {
  const Value& selector = owner.at({"spec", "selector"});
  if (resource.group.empty()) return LabelSelector::from_labels(selector).text();
  return LabelSelector::from_value(selector).value_or(LabelSelector()).text();
}

}  // namespace

Task<Result<Value>> scale_from_lists(Client client, Resource resource, Key key) {
  Value paths = Value::map(
      {{"specReplicasPath", ".spec.replicas"}, {"statusReplicasPath", ".status.replicas"}});
  const bool is_builtin = find_builtin_kind(resource.api_version(), resource.kind) != nullptr;
  if (!is_builtin) {
    KEELSON_CO_TRY(const Value definition,
                   co_await list_by_name(client, resources::custom_resource_definitions(),
                                         Key("", resource.qualified_name())));
    paths = {};
    for (const Value& version : definition["spec"]["versions"].items()) {
      if (version["name"] == resource.version) paths = version.at({"subresources", "scale"});
    }
    if (paths.is_null()) co_return Error("no definition says where its replicas are");
  }
  KEELSON_CO_TRY(const Value owner, co_await list_by_name(client, resource, key));
  if (owner.is_null()) co_return Value();
  const Value replicas = at_scale_path(owner, paths["specReplicasPath"]);
  if (replicas.is_null()) co_return Error("it has no replicas");
  const Value selector = is_builtin ? Value(builtin_selector(owner, resource))
                                    : at_scale_path(owner, paths["labelSelectorPath"]);
  // A dry run prints the scale, and an annotation may hold the whole manifest.
  Value metadata;
  for (const std::string_view field : {"name", "namespace", "resourceVersion", "uid"}) {
    if (const Value* value = owner["metadata"].find(field)) metadata = metadata.with(field, *value);
  }
  co_return Value()
      .with("metadata", metadata)
      .with({"spec", "replicas"}, replicas)
      .with({"status", "replicas"}, at_scale_path(owner, paths["statusReplicasPath"]))
      .with({"status", "selector"}, selector);
}

}  // namespace keelson::controller_manager

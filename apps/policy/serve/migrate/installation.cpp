#include "apps/policy/serve/migrate/installation.h"

#include <algorithm>
#include <set>

#include "keelson/api/schema.h"

#include "apps/policy/serve/state/kinds.h"

namespace keelson::policy::serve {
namespace {

const Value& first_container(const Object& deployment) {
  return deployment.at({"spec", "template", "spec", "containers"})[0];
}

Task<Result<>> list_into(Client client, Query query, std::vector<Object>* objects) {
  const Result<std::vector<Object>> listed = co_await client.list(query);
  if (!listed) co_return listed.error().within("cannot list " + query.resource.qualified_name());
  objects->insert(objects->end(), listed->begin(), listed->end());
  co_return {};
}

Task<Result<>> read_documents(Client client, Installation* found) {
  std::set<std::string> listed;
  for (const ApiResource& entry : found->api.entries) {
    const Resource& resource = entry.resource;
    const auto is_document = [&](const CustomKind& kind) {
      return kind.group == resource.group && kind.plural == resource.plural &&
             kind.role != CustomKind::Role::report;
    };
    // A kind of policy that keelson has never heard of is read too, so that it is named.
    const bool is_policy =
        resource.group.ends_with("kyverno.io") && resource.plural.ends_with("policies");
    const bool is_queue = resource.group == "kyverno.io" && resource.plural == "updaterequests";
    if (!is_policy && !is_queue && std::ranges::none_of(custom_kinds(), is_document)) continue;
    if (!listed.insert(resource.qualified_name()).second) continue;
    std::vector<Object> queued;
    KEELSON_CO_CHECK(co_await list_into(client, {.resource = resource, .metadata_only = is_queue},
                                        is_queue ? &queued : &found->documents));
    found->update_requests += queued.size();
  }
  co_return {};
}

}  // namespace

std::map<std::string, std::string> flags_of(const Installation& installation) {
  std::map<std::string, std::string> flags;
  for (const Object& deployment : installation.deployments) {
    for (const Value& argument : first_container(deployment)["args"].items()) {
      std::string_view text = argument.as_string();
      if (!text.starts_with('-')) continue;
      text.remove_prefix(text.starts_with("--") ? 2 : 1);
      const std::size_t equals = text.find('=');
      flags[std::string(text.substr(0, equals))] =
          equals == std::string_view::npos ? "true" : text.substr(equals + 1);
    }
  }
  return flags;
}

Task<Result<Installation>> read_installation(Client client, std::string ns) {
  Installation found{.ns = ns};
  KEELSON_CO_TRY(found.api, co_await discover_resources(client));
  KEELSON_CO_TRY(
      const LabelSelector controllers,
      LabelSelector::parse(
          "app.kubernetes.io/component in "
          "(admission-controller,background-controller,cleanup-controller,reports-controller)"));
  KEELSON_CO_CHECK(co_await list_into(
      client,
      {.resource = guess_resource("apps/v1", "Deployment"), .ns = ns, .labels = controllers},
      &found.deployments));
  for (const Object& deployment : found.deployments) {
    for (const Value& variable : first_container(deployment)["env"].items()) {
      if (variable["name"] == "INIT_CONFIG" && variable["value"].is_string())
        found.config_map_name = variable["value"].as_string();
    }
  }
  const Result<Object> config_map =
      co_await client.get(resources::config_maps(), Key(ns, found.config_map_name));
  if (!config_map && config_map.error().code() != 404)
    co_return config_map.error().within("cannot read Kyverno's ConfigMap");
  if (config_map) found.config_map = *config_map;

  KEELSON_CO_CHECK(co_await read_documents(client, &found));
  for (const char* kind : {"ClusterRoleBinding", "RoleBinding"}) {
    KEELSON_CO_CHECK(co_await list_into(
        client, {.resource = guess_resource("rbac.authorization.k8s.io/v1", kind)},
        &found.bindings));
  }
  KEELSON_CO_CHECK(co_await list_into(
      client, {.resource = guess_resource("rbac.authorization.k8s.io/v1", "ClusterRole")},
      &found.cluster_roles));
  KEELSON_CO_CHECK(co_await list_into(
      client, {.resource = resources::custom_resource_definitions(), .metadata_only = true},
      &found.crds));
  co_return found;
}

}  // namespace keelson::policy::serve

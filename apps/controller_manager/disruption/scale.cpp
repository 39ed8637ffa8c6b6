#include "apps/controller_manager/disruption/scale.h"

#include <algorithm>
#include <array>
#include <set>

#include "keelson/api/paths.h"
#include "keelson/base/text.h"
#include "keelson/types/apps_v1.h"
#include "keelson/types/autoscaling_v1.h"
#include "keelson/types/core_v1.h"

#include "apps/controller_manager/workloads/controller_reference.h"
#include "apps/controller_manager/workloads/listed_scale.h"
#include "apps/controller_manager/workloads/ownership.h"

namespace keelson::controller_manager {
namespace {

std::array<const Resource*, 4> scalable_resources() {
  return {&types::apps_v1::ReplicaSet::resource(), &types::apps_v1::Deployment::resource(),
          &types::apps_v1::StatefulSet::resource(),
          &types::core_v1::ReplicationController::resource()};
}

std::optional<Object> cached_controller(const Object& child, const View& view) {
  const auto reference = controller_of(child);
  if (!reference) return std::nullopt;
  const std::string_view api_version = reference->api_version();
  std::string_view group =
      api_version.substr(0, api_version.contains('/') ? api_version.find('/') : 0);
  // References that were made before Kubernetes 1.16 may name this group.
  if (group == "extensions") group = "apps";
  for (const Resource* resource : scalable_resources()) {
    if (resource->kind != reference->kind() || resource->group != group) continue;
    std::optional<Object> owner = view.get(*resource, child.ns(), reference->name());
    if (owner && owner->uid() == reference->uid()) return owner;
  }
  return std::nullopt;
}

// The object whose spec.replicas covers this Pod.
std::optional<Object> cached_workload(const Object& pod, const View& view) {
  std::optional<Object> owner = cached_controller(pod, view);
  if (!owner || owner->kind() != "ReplicaSet") return owner;
  const auto above = controller_of(*owner);
  return above && above->kind() == "Deployment" ? cached_controller(*owner, view) : owner;
}

Task<Result<Value>> get_json(Client client, Result<std::string> path) {
  if (!path) co_return Error(path.error().message(), "NotFound", 404);
  co_return co_await client.call({.method = "GET", .target = *std::move(path)});
}

// Null if the owner is gone.
Task<Result<Value>> scale_of(Client client, Resource resource, Key key) {
  const Result<Value> answer =
      co_await get_json(client, api_path(resource, key.ns(), key.name(), "scale"));
  if (answer || (answer.error().code() != 403 && answer.error().code() != 404)) co_return answer;
  // A missing object and a missing subresource get the same answer.
  KEELSON_CO_TRY(const Value served,
                 co_await get_json(client, group_version_path(resource.group, resource.version)));
  const Value wanted = resource.plural + "/scale";
  if (std::ranges::none_of(served["resources"].items(),
                           [&](const Value& each) { return each["name"] == wanted; })) {
    co_return Error(resource.qualified_name() + " does not implement the scale subresource",
                    "NotFound", 404);
  }
  if (answer.error().code() == 404) co_return Value();
  // A dry run has only the manager's own user, who may list everything but may get no scale.
  const Result<Value> listed = co_await scale_from_lists(client, resource, key);
  co_return listed ? listed : answer;
}

Task<Result<std::int64_t>> scale_of_controller(Object pod, Client client) {
  const types::meta_v1::OwnerReference owner = controller_of(pod).value();
  KEELSON_CO_TRY(
      const Resource resource,
      co_await client.find_kind(std::string(owner.api_version()), std::string(owner.kind())));
  KEELSON_CO_TRY(const Value answer,
                 co_await scale_of(client, resource, Key(pod.ns(), owner.name())));
  const types::autoscaling_v1::Scale scale(answer);
  if (scale.metadata().uid() == owner.uid()) co_return scale.spec().replicas();
  co_return Error("found no controllers for pod " + quote(pod.name()), "NotFound", 404);
}

}  // namespace

OwnerScales OwnerScales::of(const std::vector<Object>& pods, const View& view) {
  OwnerScales scales;
  std::set<std::string_view> seen;
  for (const Object& pod : pods) {
    const std::string_view uid = controller_uid(pod);
    scales.has_unmanaged_pods |= uid.empty();
    if (uid.empty() || !seen.insert(uid).second) continue;
    if (const std::optional<Object> workload = cached_workload(pod, view)) {
      scales.replicas.emplace(workload->uid(), workload->at({"spec", "replicas"}).as_integer(1));
    } else {
      scales.unresolved.push_back(pod);
    }
  }
  return scales;
}

std::int64_t OwnerScales::total() const {
  std::int64_t sum = 0;
  for (const auto& [uid, count] : replicas) sum += count;
  return sum;
}

std::vector<CacheOptions> owner_caches() {
  std::vector<CacheOptions> caches;
  for (const Resource* resource : scalable_resources()) {
    caches.push_back({.query = {.resource = *resource},
                      .fields = {"metadata.ownerReferences", "spec.replicas"}});
  }
  return caches;
}

Task<Result<OwnerScales>> resolve_scales(OwnerScales scales, Client client) {
  const std::vector<Object> pods = std::exchange(scales.unresolved, {});
  for (const Object& pod : pods) {
    KEELSON_CO_TRY(const std::int64_t count, co_await scale_of_controller(pod, client));
    scales.replicas.emplace(controller_uid(pod), count);
  }
  co_return scales;
}

}  // namespace keelson::controller_manager

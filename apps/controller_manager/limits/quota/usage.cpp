#include "apps/controller_manager/limits/quota/usage.h"

#include <algorithm>

#include "keelson/types/core_v1.h"
#include "keelson/types/resource_v1.h"

#include "apps/controller_manager/limits/pod_resources.h"
#include "apps/controller_manager/limits/quantities.h"
#include "apps/controller_manager/limits/quota/scopes.h"
#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager::limits {
namespace {

using types::core_v1::PersistentVolumeClaim;
using types::resource_v1::ResourceClaim;

constexpr std::string_view kCountPrefix = "count/";
constexpr std::string_view kStorageClassDomain = ".storageclass.storage.k8s.io/";
constexpr std::string_view kDeviceClassSuffix = ".deviceclass.resource.k8s.io/devices";

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

std::string_view without_prefix(std::string_view text, std::string_view prefix) {
  return text.starts_with(prefix) ? text.substr(prefix.size()) : text;
}

// A name such as "requests.storage" or "gold.storageclass.storage.k8s.io/requests.storage".
struct StorageName {
  explicit StorageName(std::string_view name) : measure(name) {
    const std::size_t at = name.find(kStorageClassDomain);
    if (at == std::string_view::npos) return;
    storage_class = name.substr(0, at);
    measure = name.substr(at + kStorageClassDomain.size());
  }
  bool is_valid() const {
    return is_among(measure, {"persistentvolumeclaims", "requests.storage"});
  }

  std::string_view storage_class;
  std::string_view measure;
};

bool is_compute_resource(std::string_view name) {
  const std::string_view requested = without_prefix(name, "requests.");
  if (name.contains('/')) {
    return requested != name && !name.contains("kubernetes.io/") && !StorageName(name).is_valid() &&
           !name.ends_with(kDeviceClassSuffix);
  }
  return requested.starts_with("hugepages-") ||
         is_among(requested != name ? requested : without_prefix(name, "limits."),
                  {"cpu", "memory", "ephemeral-storage"});
}

Quantity pod_amount(std::string_view name, const Object& pod) {
  if (name == "pods") return Quantity(1);
  const std::optional<Quantity> amount =
      name.starts_with("limits.") ? effective_limit(pod, without_prefix(name, "limits."))
                                  : effective_request(pod, without_prefix(name, "requests."));
  // The API server does not check the amounts in a status.
  return std::max(amount.value_or(Quantity()), Quantity());
}

// The Pods of one workload come side by side, so most need no arithmetic of their own.
Quantity usage_of_pods(std::string_view name, std::span<const Object> pods, Timestamp now) {
  Quantity total;
  Quantity amount;
  const Object* previous = nullptr;
  for (const Object& pod : pods) {
    if (has_finished(pod) || counts_until(pod).value_or(Timestamp::max()) <= now) continue;
    if (previous == nullptr || (name != "pods" && !have_same_resources(pod, *previous)))
      amount = pod_amount(name, pod);
    previous = &pod;
    total = sum_of(total, amount);
  }
  return total;
}

Quantity service_amount(std::string_view name, const Object& service) {
  const auto spec = types::core_v1::Service(service).spec();
  const bool is_balancer = spec.type() == "LoadBalancer";
  if (name == "services.loadbalancers") return Quantity(is_balancer ? 1 : 0);
  if (!is_balancer && spec.type() != "NodePort") return {};
  const bool takes_all = !is_balancer || spec.allocate_load_balancer_node_ports(true);
  return Quantity(std::ranges::count_if(
      spec.ports(), [&](auto port) { return takes_all || port.node_port() != 0; }));
}

Quantity storage_amount(std::string_view name, const Object& object) {
  const StorageName wanted(name);
  const PersistentVolumeClaim claim(object);
  const std::string_view storage_class =
      object.annotation("volume.beta.kubernetes.io/storage-class")
          .value_or(claim.spec().storage_class_name());
  if (!wanted.storage_class.empty() && wanted.storage_class != storage_class) return {};
  if (wanted.measure == "persistentvolumeclaims") return Quantity(1);
  // After a failed expansion the request may be lowered, but the volume may have grown already.
  return rounded_up(std::max(quantity_in(claim.spec().resources().requests()["storage"]),
                             quantity_in(claim.status().allocated_resources()["storage"]))
                        .value_or(Quantity()));
}

// A request for all devices, or one with alternatives, counts as the most that it could get.
Quantity device_amount(std::string_view name, const Object& claim) {
  constexpr std::int64_t kMostDevicesInAClaim = 32;
  name.remove_suffix(kDeviceClassSuffix.size());
  const auto devices_of = [&](auto request) -> std::int64_t {
    if (request.device_class_name() != name) return 0;
    if (request.allocation_mode() == "All") return kMostDevicesInAClaim;
    return request.allocation_mode() == "ExactCount" ? request.count() : 0;
  };
  Quantity total;
  for (const auto request : ResourceClaim(claim).spec().devices().requests()) {
    std::int64_t most = devices_of(request.exactly());
    for (const auto choice : request.first_available()) most = std::max(most, devices_of(choice));
    total = sum_of(total, Quantity(most));
  }
  return total;
}

using AmountOf = Quantity (*)(std::string_view name, const Object& object);

// nullptr for a name that counts objects.
AmountOf measure_of(std::string_view name) {
  if (name.ends_with(kDeviceClassSuffix)) return device_amount;
  if (StorageName(name).is_valid()) return storage_amount;
  return is_among(name, {"services.loadbalancers", "services.nodeports"}) ? service_amount
                                                                          : nullptr;
}

bool is_countable(const ServedKind* kind) {
  return kind != nullptr && kind->resource.namespaced && kind->is_cached;
}

}  // namespace

const Resource* counted_resource(std::string_view name, const ServedKinds& kinds) {
  if (name == "pods" || is_compute_resource(name)) return &resources::pods();
  const AmountOf measure = measure_of(name);
  if (measure == service_amount) return &resources::services();
  if (measure == storage_amount) return &PersistentVolumeClaim::resource();
  if (measure == device_amount) {
    const Resource& claims = ResourceClaim::resource();
    return kinds.discovered->find(claims.api_version(), claims.kind) != nullptr ? &claims : nullptr;
  }
  const bool is_count =
      name.starts_with(kCountPrefix) || is_among(name, {"configmaps", "replicationcontrollers",
                                                        "resourcequotas", "secrets", "services"});
  const ServedKind* kind = is_count ? kinds.find(without_prefix(name, kCountPrefix)) : nullptr;
  return is_countable(kind) ? &kind->resource : nullptr;
}

Quantity usage_of(std::string_view name, std::span<const Object> objects, Timestamp now) {
  if (name == "pods" || is_compute_resource(name)) return usage_of_pods(name, objects, now);
  const AmountOf measure = measure_of(name);
  if (measure == nullptr) return Quantity(std::ssize(objects));
  Quantity total;
  for (const Object& object : objects) total = sum_of(total, measure(name, object));
  return total;
}

// The deletionTimestamp is the end of the grace period, so a Pod on a lost Node gets it twice.
std::optional<Timestamp> counts_until(const Object& pod) {
  const auto metadata = types::core_v1::Pod(pod).metadata();
  const std::optional<Timestamp> deleted = time_in(metadata.deletion_timestamp());
  if (!deleted || !metadata.has_deletion_grace_period_seconds()) return std::nullopt;
  return seconds_after(*deleted, metadata.deletion_grace_period_seconds());
}

bool needs_pod_details(const Object& quota) {
  const auto spec = types::core_v1::ResourceQuota(quota).spec();
  return std::ranges::any_of(spec.hard().members(), [&](const Member& limit) {
    return is_compute_resource(limit.name()) ||
           (has_scopes(spec) && is_among(limit.name(), {"pods", "count/pods"}));
  });
}

std::vector<CacheOptions> usage_caches(const ServedKinds& kinds, bool with_pod_details) {
  FieldMask pod_fields{"metadata.deletionGracePeriodSeconds", "status.phase"};
  if (with_pod_details) {
    pod_fields = pod_fields.merged({"metadata.generation"})
                     .merged(effective_resource_fields())
                     .merged(pod_scope_fields());
  }
  std::vector<CacheOptions> caches = {
      {.query = {.resource = resources::pods()}, .fields = pod_fields},
      {.query = {.resource = resources::services()},
       .fields = {"spec.type", "spec.allocateLoadBalancerNodePorts", "spec.ports.port",
                  "spec.ports.nodePort"}},
      {.query = {.resource = PersistentVolumeClaim::resource()},
       .fields = claim_scope_fields().merged(
           {"metadata.annotations[volume.beta.kubernetes.io/storage-class]",
            "spec.storageClassName", "spec.resources.requests", "status.allocatedResources"})}};
  if (const Resource* claims = counted_resource(kDeviceClassSuffix, kinds)) {
    caches.push_back({.query = {.resource = *claims},
                      .gates_readiness = false,
                      .fields = {"spec.devices.requests"}});
  }
  for (const ServedKind& kind : kinds.deletable) {
    if (!is_countable(&kind)) continue;
    caches.push_back({.query = {.resource = kind.resource},
                      .gates_readiness = false,
                      .fields = {"metadata.uid"}});
  }
  return caches;
}

}  // namespace keelson::controller_manager::limits

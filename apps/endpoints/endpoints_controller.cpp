#include "apps/endpoints/endpoints_controller.h"

#include <map>
#include <set>

#include "apps/endpoints/fields.h"
#include "apps/endpoints/names.h"
#include "apps/endpoints/service.h"
#include "apps/endpoints/subsets.h"

namespace keelson::endpoints {
namespace {

constexpr std::size_t kMaxAddresses = 1000;

// Endpoints without the label may have been written by hand, and applied just before their Service.
bool is_generated(const Object& endpoints) {
  return endpoints.label(kEndpointsManagerLabel) == kEndpointsManager &&
         !endpoints.annotation(kLeaderAnnotation);
}

// Finds generated Endpoints whose Service was deleted while no controller was running. Those
// created after `started` are left alone, since a restore from backup creates Endpoints before
// their Services.
std::vector<Key> orphaned_endpoints(const Change& change, View& view, Timestamp started) {
  if (change.before || !change.after || !is_generated(*change.after)) return {};
  if (view.get(resources::services(), change.after->key())) return {};
  const auto created = parse_timestamp(change.after->metadata()["creationTimestamp"].as_string());
  if (!created || *created > started) return {};
  return {change.after->key()};
}

// A Service without a selector is not normally reconciled, but it may have Endpoints from when it
// had one, so its deletion must be.
std::vector<Key> deleted_service(const Change& change, View& /*view*/) {
  if (change.after) return {};
  return {change.latest().key()};
}

std::vector<Subset> subsets_of(const Service& service) {
  const Family family = service.families().front();
  const bool publishes_all = service.publishes_not_ready();
  std::map<Ports, Subset> by_ports;
  for (const Pod& pod : service.pods()) {
    if (pod.address(family).empty() || (pod.is_terminating() && !publishes_all)) continue;
    const Ports ports = service.ports_of(pod);
    if (ports.empty() && service.has_ports()) continue;
    Subset& subset = by_ports.try_emplace(ports, ports).first->second;
    (publishes_all || pod.is_ready() ? subset.ready : subset.not_ready)
        .push_back(map_without_nulls({{"hostname", pod.hostname_in(service.object().name())},
                                      {"ip", pod.address(family)},
                                      {"nodeName", pod.node()},
                                      {"targetRef", pod.reference()}}));
  }
  std::vector<Subset> subsets;
  subsets.reserve(by_ports.size());
  for (auto& [ports, subset] : by_ports) subsets.push_back(std::move(subset));
  return repack(subsets);
}

using Readiness = std::set<std::pair<std::string_view, bool>>;

Readiness readiness_by_pod(const std::vector<Subset>& subsets) {
  Readiness pods;
  for (const Subset& subset : subsets) {
    for (const Value& address : subset.ready) pods.emplace(target_name(address), true);
    for (const Value& address : subset.not_ready) pods.emplace(target_name(address), false);
  }
  return pods;
}

// The Pods that are new in `after`, or whose readiness has changed.
std::set<std::string_view> changed_pods(const std::vector<Subset>& before,
                                        const std::vector<Subset>& after) {
  const Readiness known = readiness_by_pod(before);
  std::set<std::string_view> changed;
  for (const auto& pod : readiness_by_pod(after)) {
    if (!known.contains(pod)) changed.insert(pod.first);
  }
  return changed;
}

Plan plan_endpoints(const Service& service, const std::optional<Object>& current, EditVerb verb) {
  const Object base = current.value_or(
      Object::make(endpoints_resource(), service.object().ns(), service.object().name()));
  const std::vector<Subset> published = read_subsets(base["subsets"]);
  std::vector<Subset> subsets = subsets_of(service);
  const Value annotations = truncate(subsets, published, kMaxAddresses)
                                ? base.annotations().with(kOverCapacityAnnotation, "truncated")
                                : base.annotations().without(kOverCapacityAnnotation);
  const Value labels = service.output_labels().with(kEndpointsManagerLabel, kEndpointsManager);

  Object desired = with_collection(base, {"metadata", "labels"}, labels);
  desired = with_collection(desired, {"metadata", "annotations"}, annotations);
  if (subsets != published) desired = with_collection(desired, {"subsets"}, write_subsets(subsets));

  Plan plan;
  service.warn_of_flawed_pods("Endpoints", plan);
  if (!current) {
    plan.create(with_trigger_time(desired, service.creation_time()));
  } else if (desired != base) {
    const std::string_view time = service.earliest_change(changed_pods(published, subsets));
    plan_edit(plan, verb, base, with_trigger_time(desired, time));
  }
  return plan;
}

}  // namespace

Result<Plan> reconcile_endpoints(const Key& key, View& view, EditVerb verb) {
  const auto service = view.get(resources::services(), key);
  if (service && !selects_pods(*service)) return Plan();
  const auto current = view.get(endpoints_resource(), key);
  if (service) return plan_endpoints(Service(*service, view), current, verb);
  Plan plan;
  if (current && is_generated(*current) && !current->is_deleting()) {
    plan.require_absent(resources::services(), key).remove(*current);
  }
  return plan;
}

Controller endpoints_controller(Timestamp started, EditVerb verb) {
  return {.name = "endpoints",
          .resource = resources::services(),
          .reconcile = KeyReconciler(reconcile_endpoints, verb),
          .wanted = selects_pods,
          .triggers = {{.resource = endpoints_resource(), .keys = {orphaned_endpoints, started}},
                       {.resource = resources::services(), .keys = deleted_service}},
          .failure_reason = "FailedToUpdateEndpoint",
          .caches = {service_cache(), pod_cache(), {.query = {.resource = endpoints_resource()}}}};
}

}  // namespace keelson::endpoints

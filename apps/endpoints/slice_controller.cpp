#include "apps/endpoints/slice_controller.h"

#include <algorithm>
#include <set>

#include "keelson/base/text.h"

#include "apps/endpoints/fields.h"
#include "apps/endpoints/hints.h"
#include "apps/endpoints/names.h"
#include "apps/endpoints/service.h"
#include "apps/endpoints/slices.h"

namespace keelson::endpoints {
namespace {

Value endpoint_of(const Pod& pod, Family family, const Value& zone, const Service& service) {
  const bool serving = pod.is_ready();
  const bool terminating = pod.is_terminating();
  const bool ready = service.publishes_not_ready() || (serving && !terminating);
  return map_without_nulls(
      {{"addresses", Value::array({pod.address(family)})},
       {"conditions",
        Value::map({{"ready", ready}, {"serving", serving}, {"terminating", terminating}})},
       {"hostname", pod.hostname_in(service.object().name())},
       {"nodeName", pod.node()},
       {"targetRef", pod.reference()},
       {"zone", zone}});
}

// A Pod that is skipped still contributes its address type and ports, so that an empty slice for
// them stays, as it does with kube-controller-manager.
EndpointsByShape wanted_endpoints(const Service& service, const View& view, Plan& plan) {
  const std::vector<Family> families = service.families();
  EndpointsByShape wanted;
  std::set<std::string_view> missing_nodes;
  for (const Pod& pod : service.pods()) {
    const auto node = view.get(resources::nodes(), "", pod.node().as_string());
    const bool is_stranded = !node && !service.publishes_not_ready();
    if (is_stranded) missing_nodes.insert(pod.node().as_string());
    const Ports ports = service.ports_of(pod);
    for (const Family family : families) {
      std::vector<Value>& endpoints = wanted[{family_name(family), ports}];
      if (is_stranded || pod.address(family).empty()) continue;
      endpoints.push_back(endpoint_of(pod, family, node ? zone_of(*node) : Value(), service));
    }
  }
  for (const std::string_view node : missing_nodes) {
    plan.warn(service.object(), "FailedToUpdateEndpointSlices",
              fmt::format("skipped the Pods on Node {}, which does not exist", quote(node)));
  }
  return wanted;
}

std::string_view address_type_of(const Draft& draft) { return draft.shape.address_type; }

// An empty slice tells consumers that there are no endpoints. With no slice at all, they could not
// tell that from a controller that has not run yet.
void add_placeholders(const Service& service, std::vector<Draft>& drafts) {
  for (const Family family : service.families()) {
    if (std::ranges::count(drafts, family_name(family), address_type_of) == 0) {
      drafts.push_back({.shape = {.address_type = family_name(family)}});
    }
  }
}

bool had_hints(const Draft& draft) {
  return draft.current && std::ranges::any_of((*draft.current)["endpoints"].items(), has_hints);
}

void hint_each_family(const Service& service, const ZoneShares& shares, std::vector<Draft>& drafts,
                      Plan& plan) {
  std::ranges::stable_sort(drafts, {}, address_type_of);
  for (const Family family : service.families()) {
    const std::string_view type = family_name(family);
    const auto own = std::ranges::equal_range(drafts, type, {}, address_type_of);
    if (const auto hinted = hint_by_zone_capacity(own, shares); !hinted) {
      plan.warn(service.object(), "TopologyAwareHintsDisabled",
                fmt::format("{} endpoints have no zone hints: {}", type, hinted.error().message()));
    } else if (std::ranges::none_of(own, had_hints)) {
      plan.note(service.object(), "TopologyAwareHintsEnabled",
                fmt::format("{} endpoints have zone hints", type));
    }
  }
}

void set_hints(const Service& service, const View& view, std::vector<Draft>& drafts, Plan& plan) {
  const Routing routing = service.routing();
  if (routing == Routing::by_zone_capacity) {
    hint_each_family(service, zone_shares(view.list(resources::nodes())), drafts, plan);
  } else if (routing == Routing::anywhere) {
    remove_hints(drafts);
  } else {
    hint_at_own_place(drafts, routing == Routing::same_node);
  }
}

std::pair<std::string_view, bool> serving_state(const Value& endpoint) {
  return {target_name(endpoint), endpoint["conditions"]["serving"].as_bool()};
}

// The earliest change among the Pods that are not yet in `slices`, or whose readiness differs
// there.
std::string_view trigger_time(const Service& service, const std::vector<Object>& slices,
                              const EndpointsByShape& wanted) {
  if (slices.empty()) return service.creation_time();
  std::set<std::pair<std::string_view, bool>> known;
  for (const Object& slice : slices) {
    for (const Value& endpoint : slice["endpoints"].items()) known.insert(serving_state(endpoint));
  }
  std::set<std::string_view> changed;
  for (const auto& [shape, endpoints] : wanted) {
    for (const Value& endpoint : endpoints) {
      if (!known.contains(serving_state(endpoint))) changed.insert(target_name(endpoint));
    }
  }
  return service.earliest_change(changed);
}

}  // namespace

Result<Plan> reconcile_slices(const Object& cached, View& view, const SliceSettings& settings) {
  Plan plan;
  if (!selects_pods(cached)) return plan;
  const Service service(cached, view);
  service.warn_of_flawed_pods("EndpointSlices", plan);

  std::vector<Object> own;
  std::vector<Object> left_behind;
  for (const Object& slice : find_slices(view, kSliceManager, cached.key())) {
    (slice.is_controlled_by(cached) ? own : left_behind).push_back(slice);
  }

  const EndpointsByShape wanted = wanted_endpoints(service, view, plan);
  const Value labels = slice_labels(service.output_labels(), kSliceManager, cached.key());
  Packing packing = pack(wanted, own, labels, settings.capacity);
  add_placeholders(service, packing.drafts);
  set_hints(service, view, packing.drafts, plan);

  std::optional<std::string_view> time;
  const auto stamp = [&](const Object& slice) {
    if (!time) time = trigger_time(service, own, wanted);
    return with_trigger_time(slice, *time);
  };
  write_slices(std::move(packing), {.owner = cached, .labels = labels, .before_write = stamp},
               settings.verb, plan);
  // The slices of an earlier Service of this name are not reused, since the garbage collector may
  // delete them at any moment. The cache may also be what is out of date, and they the new ones.
  if (!left_behind.empty() && plan.live_reads().empty()) plan.require_unchanged(cached);
  for (const Object& slice : left_behind) plan.remove(slice);
  return plan;
}

Controller slice_controller(const SliceSettings& settings) {
  return {.name = "endpointslice",
          .resource = resources::services(),
          .reconcile = ObjectReconciler(reconcile_slices, settings),
          .wanted = selects_pods,
          .failure_reason = "FailedToUpdateEndpointSlices",
          .caches = {service_cache(), pod_cache(), node_cache(), slice_cache()}};
}

}  // namespace keelson::endpoints

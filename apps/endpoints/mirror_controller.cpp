#include "apps/endpoints/mirror_controller.h"

#include "apps/endpoints/fields.h"
#include "apps/endpoints/names.h"
#include "apps/endpoints/service.h"
#include "apps/endpoints/slices.h"
#include "apps/endpoints/subsets.h"

namespace keelson::endpoints {
namespace {

bool lacks_selector(const Object& service) { return !has_selector(service); }

std::vector<Key> mirrored_service(const Change& change, View& /*view*/) {
  const Object& slice = change.latest();
  const auto service = slice.label(kServiceNameLabel);
  if (!service || slice.label(kSliceManagerLabel) != kMirrorManager) return {};
  return {Key(slice.ns(), *service)};
}

bool may_be_mirrored(const Object& endpoints) {
  return endpoints.label(kSkipMirrorLabel) != "true" && !endpoints.annotation(kLeaderAnnotation);
}

Value mirrored_endpoint(const Value& address, std::string_view ip, bool ready) {
  return map_without_nulls({{"addresses", Value::array({ip})},
                            {"conditions", Value::map({{"ready", ready}})},
                            {"hostname", address["hostname"]},
                            {"nodeName", address["nodeName"]},
                            {"targetRef", address["targetRef"]}});
}

// Ready addresses come first. Returns how many addresses were dropped for being past the limit.
std::size_t mirror_subset(const Subset& subset, std::size_t limit, const Object& endpoints,
                          EndpointsByShape& wanted, Plan& plan) {
  std::size_t valid = 0;
  for (const bool ready : {true, false}) {
    for (const Value& address : ready ? subset.ready : subset.not_ready) {
      const auto ip = canonical_address(address["ip"].as_string());
      if (!ip) {
        plan.warn(endpoints, "InvalidIPAddress", "not mirrored: " + ip.error().message());
      } else if (++valid <= limit) {
        wanted[{family_name(family_of(*ip)), subset.ports}].push_back(
            mirrored_endpoint(address, *ip, ready));
      }
    }
  }
  return valid > limit ? valid - limit : 0;
}

Plan plan_mirror(const Object& endpoints, const std::vector<Object>& slices,
                 const SliceSettings& settings) {
  const std::size_t limit = settings.capacity;
  Plan plan;
  EndpointsByShape wanted;
  std::size_t skipped = 0;
  for (const Subset& subset : repack(read_subsets(endpoints["subsets"]), /*by_origin=*/true)) {
    skipped += mirror_subset(subset, limit, endpoints, wanted, plan);
  }
  if (skipped != 0) {
    plan.warn(endpoints, "TooManyAddressesToMirror",
              fmt::format("skipped {} addresses: the limit is {} a subset", skipped, limit));
  }
  const SliceMetadata metadata{
      .owner = endpoints,
      .labels = slice_labels(endpoints.labels(), kMirrorManager, endpoints.key()),
      .annotations = endpoints.annotations()
                         .without(kTriggerTimeAnnotation)
                         .without("kubectl.kubernetes.io/last-applied-configuration")};
  write_slices(pack(wanted, slices, metadata.labels, limit), metadata, settings.verb, plan);
  return plan;
}

}  // namespace

Result<Plan> reconcile_mirror(const Key& key, View& view, const SliceSettings& settings) {
  const std::vector<Object> slices = find_slices(view, kMirrorManager, key);
  const auto service = view.get(resources::services(), key);
  Plan plan;
  if (!service || has_selector(*service)) {
    plan.require_as_read(resources::services(), key, service);
  } else {
    const auto endpoints = view.get(endpoints_resource(), key);
    if (endpoints && may_be_mirrored(*endpoints)) return plan_mirror(*endpoints, slices, settings);
    plan.require_as_read(endpoints_resource(), key, endpoints);
  }
  for (const Object& slice : slices) plan.remove(slice);
  return plan;
}

Controller mirror_controller(const SliceSettings& settings) {
  return {
      .name = "endpointslice-mirroring",
      .resource = resources::services(),
      .reconcile = KeyReconciler(reconcile_mirror, settings),
      .wanted = lacks_selector,
      .triggers = {{.resource = slices_resource(), .keys = mirrored_service}},
      .failure_reason = "FailedToUpdateEndpointSlices",
      .caches = {service_cache(), {.query = {.resource = endpoints_resource()}}, slice_cache()}};
}

}  // namespace keelson::endpoints

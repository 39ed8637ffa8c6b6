#include "apps/controller_manager/nodes/service_cidr/controller.h"

#include <algorithm>

#include "keelson/controller/conditions.h"
#include "keelson/types/networking_v1.h"

#include "apps/controller_manager/nodes/address_range.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager::nodes {
namespace {

using types::networking_v1::IPAddress;
using types::networking_v1::ServiceCIDR;

constexpr std::string_view kCidrFinalizer = "networking.k8s.io/service-cidr-finalizer";
// By then every API server has seen the deletion, and gives out no more of its addresses.
constexpr std::int64_t kDeletionGraceSeconds = 10;

Result<std::vector<AddressRange>> ranges_of(const Object& cidr) {
  std::vector<AddressRange> ranges;
  for (const std::string_view text : ServiceCIDR(cidr).spec().cidrs()) {
    KEELSON_TRY(ranges.emplace_back(), AddressRange::parse(text));
  }
  return ranges;
}

// A range's first address is not given to a Service, and nor is its last in IPv4.
bool can_give(const std::vector<AddressRange>& ranges, const AddressRange& address) {
  return std::ranges::any_of(ranges, [&](const AddressRange& range) {
    return range.overlaps(address) && address.first != range.first &&
           (range.is_v6 || address.first != range.last());
  });
}

struct Deletion {
  std::vector<AddressRange> going;
  std::vector<AddressRange> staying;
};

bool would_be_orphaned(const Object& ip, const Deletion& deletion) {
  if (ip.label("ipaddress.kubernetes.io/managed-by") != "ipallocator.k8s.io") return false;
  const std::optional<AddressRange> address = AddressRange::of_address(ip.name());
  return address && can_give(deletion.going, *address) && !can_give(deletion.staying, *address);
}

bool is_protected(const Object& cidr) {
  return std::ranges::count(ServiceCIDR(cidr).metadata().finalizers(), kCidrFinalizer) > 0;
}

Plan& set_ready(Plan& plan, const Object& cidr, std::string_view status, std::string_view reason,
                std::string_view message, Timestamp now) {
  const auto conditions = ServiceCIDR(cidr).status().conditions();
  const bool is_set = std::ranges::any_of(conditions, [&](auto known) {
    return known.type() == "Ready" && known.status() == status && known.reason() == reason &&
           known.message() == message;
  });
  if (is_set) return plan;
  const Value ready =
      Value::map({{"type", "Ready"}, {"status", status}, {"reason", reason}, {"message", message}});
  return plan.update_status(
      cidr, cidr["status"].with("conditions", with_condition(conditions.value(), ready, now)));
}

Plan plan_deletion(const Object& cidr, std::vector<AddressRange> ranges, const View& view) {
  Plan release;
  Deletion deletion{.going = std::move(ranges)};
  for (const Object& other : view.list(ServiceCIDR::resource())) {
    // Two that are both being deleted must not each rely on the other.
    if (other.is_deleting() || !is_protected(other)) continue;
    for (const AddressRange& range : ranges_of(other).value_or(std::vector<AddressRange>())) {
      if (std::ranges::none_of(deletion.going, [&](auto own) { return own.overlaps(range); }))
        continue;
      deletion.staying.push_back(range);
      release.require_present(other);
    }
  }
  const Timestamp now = view.time();
  for (const Object& ip : view.list(IPAddress::resource())) {
    if (!would_be_orphaned(ip, deletion)) continue;
    Plan plan;
    return set_ready(plan, cidr, "False", "Terminating",
                     "There are still IPAddresses referencing the ServiceCIDR, please remove them "
                     "or create a new ServiceCIDR",
                     now)
        .waiting_for(fmt::format("IPAddress {} to go, or to be in another ServiceCIDR", ip.name()));
  }
  const Timestamp due = seconds_after(
      time_in(ServiceCIDR(cidr).metadata().deletion_timestamp()).value_or(Timestamp()),
      kDeletionGraceSeconds);
  if (due > now)
    return Plan().requeue_after(due - now).waiting_for("the API servers to stop using it");
  return release
      .require_none(IPAddress::resource(), Key("", ""), "depends on it",
                    {would_be_orphaned, std::move(deletion)})
      .remove_finalizer(cidr, kCidrFinalizer);
}

Result<Plan> reconcile_service_cidr(const Object& cidr, View& view) {
  Result<std::vector<AddressRange>> ranges = ranges_of(cidr);
  if (!ranges) return Plan().warn(cidr, "InvalidCIDR", ranges.error().message());
  if (cidr.is_deleting()) return plan_deletion(cidr, *std::move(ranges), view);
  Plan plan;
  plan.add_finalizer(cidr, kCidrFinalizer);
  return set_ready(plan, cidr, "True", "", "Kubernetes Service CIDR is ready", view.time());
}

}  // namespace

Controller service_cidr_controller() {
  return {.name = "service-cidr",
          .resource = ServiceCIDR::resource(),
          .reconcile = ObjectReconciler(reconcile_service_cidr),
          // While one is being deleted, a run reads all IPAddresses.
          .batch_period = 200ms,
          .failure_reason = "KubernetesServiceCIDRError",
          .caches = {{.query = {.resource = ServiceCIDR::resource()},
                      .fields = {"spec.cidrs", "status.conditions"}},
                     {.query = {.resource = IPAddress::resource()},
                      .fields = {"metadata.labels[ipaddress.kubernetes.io/managed-by]"}}}};
}

}  // namespace keelson::controller_manager::nodes

#include "apps/controller_manager/volumes/resource_claim/controller.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/types/resource_v1.h"

#include "apps/controller_manager/volumes/claims.h"
#include "apps/controller_manager/workloads/controller_reference.h"
#include "apps/controller_manager/workloads/pod_state.h"

namespace keelson::controller_manager::volumes {
namespace {

using types::core_v1::Pod;
using types::core_v1::PodResourceClaim;
using types::resource_v1::ResourceClaim;
using types::resource_v1::ResourceClaimTemplate;

constexpr std::string_view kPodClaimName = "resource.kubernetes.io/pod-claim-name";
// The scheduler adds it before it allocates devices.
constexpr std::string_view kAllocationFinalizer = "resource.kubernetes.io/delete-protection";
constexpr std::string_view kMadeForIndex = "made for";
constexpr std::string_view kCreationFailed = "FailedResourceClaimCreation";
constexpr std::size_t kMostReservations = 256;

// Neither of these can be undone, so a cache that says so is right.
bool will_never_run(const Object& pod) {
  return has_finished(pod) || (pod.is_deleting() && Pod(pod).spec().node_name().empty());
}

bool needs_resource_claims(const Object& pod) {
  return !Pod(pod).spec().resource_claims().empty() && !pod.is_deleting() && !has_finished(pod);
}

std::vector<std::string> made_for_terms(const Object& claim) {
  const auto owner = controller_of(claim);
  const auto entry = claim.annotation(kPodClaimName);
  if (!owner || !entry) return {};
  return {fmt::format("{} {}", owner->uid(), *entry)};
}

// Both names are cut in proportion, so that the server's suffix brings it to 63 at most.
std::string name_prefix(std::string_view pod, std::string_view entry) {
  constexpr std::size_t kLongest = 57;
  const std::size_t length = pod.size() + entry.size() + 2;
  if (length <= kLongest) return fmt::format("{}-{}-", pod, entry);
  std::string_view start = pod.substr(0, pod.size() * kLongest / length);
  // A dot before a dash is not valid in a name.
  if (start.ends_with('.')) start.remove_suffix(1);
  return fmt::format("{}-{}", start, entry.substr(0, entry.size() * kLongest / length));
}

// The work on one Pod's entries. Each step gives the entry's claim, if that is settled.
class PodClaims {
 public:
  PodClaims(const Object* pod, const View* view) : pod_(*pod), view_(*view) {}

  Plan plan() {
    std::vector<Object> claims;
    for (const PodResourceClaim entry : Pod(pod_).spec().resource_claims()) {
      auto claim = entry.has_resource_claim_template_name() ? generated(entry) : named(entry);
      if (claim && std::ranges::count(claims, *claim) == 0) claims.push_back(*std::move(claim));
    }
    if (!statuses_.empty()) {
      plan_.patch(pod_, Value().with({"status", "resourceClaimStatuses"}, Value::array(statuses_)),
                  {.type = PatchType::strategic, .subresource = "status"});
    }
    // The scheduler reserves claims for the Pods that it places, but not for the others.
    if (!Pod(pod_).spec().node_name().empty()) {
      for (const Object& claim : claims) reserve(claim);
    }
    return std::move(plan_);
  }

 private:
  std::optional<Object> named(PodResourceClaim entry) {
    const Key key(pod_.ns(), entry.resource_claim_name());
    auto claim = view_.get(ResourceClaim::resource(), key);
    if (!claim) plan_.waiting_for(fmt::format("ResourceClaim {} to be created", key.text()));
    return claim;
  }

  std::optional<Object> generated(PodResourceClaim entry) {
    for (const auto status : Pod(pod_).status().resource_claim_statuses()) {
      if (status.name() != entry.name()) continue;
      // An entry without a name says that the Pod needs no claim after all.
      if (!status.has_resource_claim_name()) return std::nullopt;
      const Key key(pod_.ns(), status.resource_claim_name());
      auto claim = view_.get(ResourceClaim::resource(), key);
      if (claim && claim->is_controlled_by(pod_)) return claim;
      plan_.require_as_read(ResourceClaim::resource(), key, claim);
    }
    const std::vector<Object> made = view_.find(ResourceClaim::resource(), kMadeForIndex,
                                                fmt::format("{} {}", pod_.uid(), entry.name()));
    if (made.empty()) {
      create(entry);
    } else {
      statuses_.push_back(
          Value::map({{"name", entry.name()}, {"resourceClaimName", made.front().name()}}));
    }
    return std::nullopt;
  }

  void create(PodResourceClaim entry) {
    const std::string_view name = entry.resource_claim_template_name();
    const auto found = view_.get(ResourceClaimTemplate::resource(), pod_.ns(), name);
    if (!found) {
      plan_.warn(pod_, kCreationFailed,
                 fmt::format("PodResourceClaim {0}: resource claim template {1}: "
                             "resourceclaimtemplate.resource.k8s.io {1} not found",
                             entry.name(), quote(name)));
      return;
    }
    plan_
        .create(made_for(pod_, ResourceClaim::resource(), "", (*found)["spec"])
                    .without({"metadata", "name"})
                    .with({"metadata", "generateName"}, name_prefix(pod_.name(), entry.name()))
                    .with_annotation(kPodClaimName, entry.name()))
        .with_events({.failure_reason = std::string(kCreationFailed),
                      .failure_prefix = fmt::format("PodResourceClaim {}: create ResourceClaim: ",
                                                    entry.name())});
  }

  void reserve(const Object& claim) {
    const auto status = ResourceClaim(claim).status();
    const auto is_own = [&](auto consumer) { return consumer.uid() == pod_.uid(); };
    if (!status.allocation().exists() || status.reserved_for().size() >= kMostReservations ||
        claim.is_deleting() || std::ranges::any_of(status.reserved_for(), is_own)) {
      return;
    }
    const Value consumer =
        Value::map({{"name", pod_.name()}, {"resource", "pods"}, {"uid", pod_.uid()}});
    plan_.replace_status(
        claim,
        status.value().with("reservedFor", status.reserved_for().value().appended(consumer)));
  }

  const Object& pod_;
  const View& view_;
  Plan plan_;
  std::vector<Value> statuses_;
};

// Whether the Pod with this UID needs no devices any more. If that rests on its absence from the
// cache, the plan checks it.
bool is_done(const Key& key, std::string_view uid, const View& view, Plan& plan) {
  const std::optional<Object> pod = view.get(resources::pods(), key);
  if (pod && pod->uid() == uid) return will_never_run(*pod);
  plan.require_absent(resources::pods(), key, uid);
  return true;
}

Plan delete_if_spent(const Object& claim, const View& view) {
  const auto owner = controller_of(claim);
  if (claim.is_deleting() || !owner || owner->api_version() != "v1" || owner->kind() != "Pod")
    return {};
  // A claim whose Pod has gone is the garbage collector's.
  const Key key(claim.ns(), owner->name());
  Plan plan;
  if (view.get(resources::pods(), key) && is_done(key, owner->uid(), view, plan))
    plan.remove(claim, {.propagation = ""});
  return plan;
}

}  // namespace

Result<Plan> reconcile_pod_resource_claims(const Object& pod, View& view) {
  return needs_resource_claims(pod) ? PodClaims(&pod, &view).plan() : Plan();
}

Result<Plan> reconcile_resource_claim(const Object& claim, View& view) {
  const auto status = ResourceClaim(claim).status();
  Plan plan;
  std::vector<Value> kept;
  for (const auto consumer : status.reserved_for()) {
    if (!consumer.api_group().empty() || consumer.resource() != "pods") {
      return Plan().waiting_for(fmt::format("its reservation for {} {} to be removed by another",
                                            consumer.resource(), consumer.name()));
    }
    const Key key(claim.ns(), consumer.name());
    if (is_done(key, consumer.uid(), view, plan)) continue;
    kept.push_back(consumer.value());
    if (claim.is_deleting()) plan.waiting_for(fmt::format("Pod {} to end", key.text()));
  }
  if (!kept.empty())
    return plan.replace_status(claim, status.value().with("reservedFor", Value::array(kept)));

  // Without the finalizer, it was not the scheduler that allocated it.
  const bool frees = has_finalizer(claim, kAllocationFinalizer) &&
                     (!status.reserved_for().empty() || claim.is_deleting());
  if (!frees && status.reserved_for().empty()) return delete_if_spent(claim, view);
  const Value unreserved = status.value().without("reservedFor");
  if (status.exists())
    plan.replace_status(claim, frees ? unreserved.without("allocation") : unreserved);
  return plan.replace(claim, with_finalizer(claim, kAllocationFinalizer, false));
}

std::vector<Controller> resource_claim_controllers() {
  const CacheOptions claims{
      .query = {.resource = ResourceClaim::resource()},
      .indexes = {{.name = std::string(kMadeForIndex), .terms = made_for_terms}},
      .fields = {"metadata.annotations[resource.kubernetes.io/pod-claim-name]",
                 "metadata.ownerReferences", "status.allocation", "status.reservedFor"}};
  const CacheOptions pods{.query = {.resource = resources::pods()},
                          .fields = {"spec.nodeName", "spec.resourceClaims", "status.phase",
                                     "status.resourceClaimStatuses"}};
  return {
      {.name = "resourceclaim-pods",
       .resource = resources::pods(),
       .reconcile = ObjectReconciler(reconcile_pod_resource_claims),
       .wanted = needs_resource_claims,
       .caches = {claims,
                  pods,
                  {.query = {.resource = ResourceClaimTemplate::resource()}, .fields = {"spec"}}}},
      {.name = "resourceclaim",
       .resource = ResourceClaim::resource(),
       .reconcile = ObjectReconciler(reconcile_resource_claim),
       .caches = {claims, pods}}};
}

}  // namespace keelson::controller_manager::volumes

#include "apps/controller_manager/replicaset/controller.h"

#include <algorithm>

#include "keelson/types/apps_v1.h"

#include "apps/controller_manager/replicaset/status.h"
#include "apps/controller_manager/workloads/deletion_order.h"
#include "apps/controller_manager/workloads/ownership.h"
#include "apps/controller_manager/workloads/pod_backoff.h"
#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/pod_template.h"
#include "apps/controller_manager/workloads/quota.h"

namespace keelson::controller_manager {
namespace {

using types::apps_v1::ReplicaSet;

// The most Pods that one run creates or deletes, so that a change of mind takes effect soon.
constexpr std::int64_t kMostInOneRun = 500;

// The fields of what a run remembers.
constexpr std::string_view kDeletedPods = "deleted";
constexpr std::string_view kOwesStatus = "owesStatus";

Plan creations(const Object& set, const std::vector<Object>& pods, std::int64_t missing,
               Timestamp now) {
  Plan plan;
  const std::vector<Timestamp> held = replacements_held_until(pods, now);
  if (!held.empty()) {
    plan.requeue_after(held.front() - now)
        .waiting_for("the backoff for Pods that a kubelet rejected to end at " +
                     format_timestamp(held.front()));
  }
  const Object pod = pod_from_template(ReplicaSet(set).spec().template_(), set);
  for (auto left = std::min(missing - std::ssize(held), kMostInOneRun); left > 0; --left) {
    plan.create(pod).with_events(pod_creation_events());
  }
  return plan;
}

// The Pods of all the ReplicaSets of this one's Deployment. As in kube-controller-manager, a
// ReplicaSet that has no controller has no siblings.
std::vector<Object> sibling_pods(const Object& set, const Resource& resource, const View& view) {
  std::vector<Object> pods;
  const std::string_view owner = controller_uid(set);
  if (owner.empty()) return pods;
  for (const Object& sibling : find_controlled(view, resource, set.ns(), owner)) {
    std::ranges::move(find_controlled(view, resources::pods(), set.ns(), sibling.uid()),
                      std::back_inserter(pods));
  }
  return pods;
}

// The order changes as Pods age. So those that an earlier run has deleted stay first until the
// watch shows it, or a slow watch would have others deleted as well.
std::vector<Object> surplus_of(std::vector<Object> ordered, std::int64_t count, const View& view) {
  const Value deleted = view.remembered()[kDeletedPods];
  std::ranges::stable_partition(ordered,
                                [&](const Object& pod) { return deleted.contains(pod.uid()); });
  ordered.erase(ordered.begin() + std::min(count, kMostInOneRun), ordered.end());
  return ordered;
}

// The UIDs of `surplus`, and of the Pods that earlier runs have deleted but that still seem active.
Value memory_of_deleted(const std::vector<Object>& surplus, const std::vector<Object>& active,
                        const View& view) {
  const Value before = view.remembered()[kDeletedPods];
  std::vector<Member> deleted;
  for (const Object& pod : active) {
    if (before.contains(pod.uid())) deleted.push_back({pod.uid(), true});
  }
  for (const Object& pod : surplus) {
    if (!before.contains(pod.uid())) deleted.push_back({pod.uid(), true});
  }
  return deleted.empty() ? Value::map()
                         : Value::map({{kDeletedPods, Value::map(std::move(deleted))}});
}

Plan deletions(const Object& set, const std::vector<Object>& pods) {
  Plan plan;
  // The cache may not yet show that the set has been scaled up again.
  plan.require_unchanged(set);
  for (const Object& pod : pods) {
    plan.remove(pod, {.precondition = Precondition::uid}).with_events(pod_deletion_events());
  }
  return plan;
}

// A run that creates or deletes Pods is followed at once by one that counts them, so its own status
// would cost a write here and one on the Deployment for nothing. No two runs in a row leave it out.
bool may_leave_status_out(const Object& set, const View& view) {
  return !view.remembered().contains(kOwesStatus) && !view.last_failure() &&
         ReplicaSet(set).status().conditions().empty();
}

}  // namespace

Result<Plan> reconcile_replicas(const Object& set, const Resource& resource, const Value& selector,
                                const View& view) {
  const Result<LabelSelector> usable = usable_selector(selector, set);
  if (!usable) return refuse_workload(set, "InvalidSelector", "spec.selector", usable.error());
  Claim claim = claim_children(view, set, resources::pods(), *usable, is_active);
  if (!claim.changes.writes().empty()) return std::move(claim.changes);

  std::vector<Object> active;
  std::ranges::copy_if(claim.children, std::back_inserter(active), is_active);
  const std::int64_t wanted = std::max<std::int64_t>(ReplicaSet(set).spec().replicas(1), 0);
  const std::int64_t missing = set.is_deleting() ? 0 : wanted - std::ssize(active);

  Plan plan;
  if (missing > 0) plan.in_parallel(creations(set, claim.children, missing, view.time()));
  std::vector<Object> surplus;
  if (missing < 0) {
    const std::vector<Object> siblings = sibling_pods(set, resource, view);
    surplus = surplus_of(in_deletion_order(active, siblings, view.time()), -missing, view);
    plan.in_parallel(deletions(set, surplus));
  }
  const Value memory = memory_of_deleted(surplus, active, view);
  if (!plan.writes().empty() && may_leave_status_out(set, view)) {
    return std::move(plan.remember(memory.with(kOwesStatus, true)));
  }
  plan.remember(memory).finally(plan_status(set, claim.children, missing, view));
  return std::move(plan.finally(wait_for_quota(view, set.ns())));
}

std::vector<CacheOptions> replicas_caches(const Resource& resource) {
  // The sets are cached whole: the template is most of one, and an update sends it all.
  return {{.query = {.resource = resource}, .indexes = {controller_index()}},
          workload_pod_cache(),
          quota_cache()};
}

Result<Plan> reconcile_replica_set(const Object& set, View& view) {
  return reconcile_replicas(set, ReplicaSet::resource(), ReplicaSet(set).spec().selector().value(),
                            view);
}

Controller replica_set_controller() {
  return {.name = "replicaset",
          .resource = ReplicaSet::resource(),
          .reconcile = ObjectReconciler(reconcile_replica_set),
          .caches = replicas_caches(ReplicaSet::resource())};
}

}  // namespace keelson::controller_manager

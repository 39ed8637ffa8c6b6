#include "apps/controller_manager/replicaset/controller.h"

#include <algorithm>

#include "keelson/types/apps_v1.h"

#include "apps/controller_manager/replicaset/status.h"
#include "apps/controller_manager/workloads/deletion_order.h"
#include "apps/controller_manager/workloads/ownership.h"
#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/pod_template.h"

namespace keelson::controller_manager {
namespace {

using types::apps_v1::ReplicaSet;

// The most Pods that one run creates or deletes, so that a change of mind takes effect soon.
constexpr std::int64_t kMostInOneRun = 500;

Result<LabelSelector> selector_of(ReplicaSet set) {
  KEELSON_TRY(LabelSelector selector, LabelSelector::from_value(set.spec().selector().value()));
  if (selector.requirements().empty()) return fail("it is empty, and would take every Pod");
  if (!selector.matches(set.spec().template_().metadata().labels())) {
    return fail("it does not match the template's labels, so no new Pod would count");
  }
  return selector;
}

Plan creations(const Object& set, std::int64_t count) {
  const Object pod = pod_from_template(ReplicaSet(set).spec().template_(), set);
  Plan plan;
  for (std::int64_t made = 0; made < count; ++made) {
    plan.create(pod).with_events({.success_reason = "SuccessfulCreate",
                                  .success_prefix = "Created pod: ",
                                  .failure_reason = "FailedCreate",
                                  .failure_prefix = "Error creating: "});
  }
  return plan;
}

// The Pods of all the ReplicaSets of this one's Deployment. As in kube-controller-manager, a
// ReplicaSet that has no controller has no siblings.
std::vector<Object> sibling_pods(const Object& set, const View& view) {
  std::vector<Object> pods;
  const std::string_view owner = controller_uid(set);
  if (owner.empty()) return pods;
  for (const Object& sibling : find_controlled(view, ReplicaSet::resource(), set.ns(), owner)) {
    std::ranges::move(find_controlled(view, resources::pods(), set.ns(), sibling.uid()),
                      std::back_inserter(pods));
  }
  return pods;
}

Plan deletions(const Object& set, const std::vector<Object>& active, std::int64_t count,
               const View& view) {
  const std::vector<Object> ordered =
      in_deletion_order(active, sibling_pods(set, view), view.time());
  Plan plan;
  // The cache may not yet show that the set has been scaled up again.
  plan.require_unchanged(set);
  for (const Object& pod : std::span(ordered).first(count)) {
    plan.remove(pod, {.precondition = Precondition::uid})
        .with_events({.success_reason = "SuccessfulDelete",
                      .success_prefix = "Deleted pod: ",
                      .failure_reason = "FailedDelete",
                      .failure_prefix = "Error deleting: "});
  }
  return plan;
}

}  // namespace

Result<Plan> reconcile_replica_set(const Object& set, View& view) {
  const Result<LabelSelector> selector = selector_of(ReplicaSet(set));
  if (!selector) {
    return Plan().warn(set, "InvalidSelector",
                       "no Pod is created or deleted until spec.selector is mended: " +
                           selector.error().message());
  }
  Claim claim = claim_children(view, set, resources::pods(), *selector, is_active);
  if (!claim.changes.writes().empty()) return std::move(claim.changes);

  std::vector<Object> active;
  std::ranges::copy_if(claim.children, std::back_inserter(active), is_active);
  const std::int64_t wanted = std::max<std::int64_t>(ReplicaSet(set).spec().replicas(1), 0);
  const std::int64_t missing = set.is_deleting() ? 0 : wanted - std::ssize(active);

  Plan plan;
  if (missing > 0) plan.in_parallel(creations(set, std::min(missing, kMostInOneRun)));
  if (missing < 0)
    plan.in_parallel(deletions(set, active, std::min(-missing, kMostInOneRun), view));
  return std::move(plan.finally(plan_status(set, claim.children, missing, view)));
}

Controller replica_set_controller() {
  return {
      .name = "replicaset",
      .resource = ReplicaSet::resource(),
      .reconcile = ObjectReconciler(reconcile_replica_set),
      // ReplicaSets are cached whole: the template is most of one, and an update sends it all.
      .caches = {{.query = {.resource = ReplicaSet::resource()}, .indexes = {controller_index()}},
                 workload_pod_cache()}};
}

}  // namespace keelson::controller_manager

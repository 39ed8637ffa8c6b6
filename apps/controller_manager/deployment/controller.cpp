#include "apps/controller_manager/deployment/controller.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/types/apps_v1.h"

#include "apps/controller_manager/deployment/names.h"
#include "apps/controller_manager/deployment/replica_sets.h"
#include "apps/controller_manager/deployment/status.h"
#include "apps/controller_manager/workloads/ownership.h"
#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/quota.h"

namespace keelson::controller_manager {
namespace {

using types::apps_v1::Deployment;
using types::apps_v1::ReplicaSet;

// One run for one Deployment.
class DeploymentRun {
 public:
  DeploymentRun(const Object& deployment, Rollout rollout, const View& view)
      : deployment_(deployment),
        view_(view),
        as_read_(rollout),
        rollout_(std::move(rollout)),
        status_(deployment, view.time()) {}

  Plan decide() {
    if (deployment_.is_deleting()) {
      status_.count(rollout_);
      return status_.plan();
    }
    const auto rollback = parse_integer(deployment_.annotation(kRollbackAnnotation).value_or(""));
    const std::int64_t pods = Deployment(deployment_).status().replicas();
    if (Deployment(deployment_).spec().paused()) {
      rollout_.scale(pods);
      waits_.waiting_for("the Deployment to be resumed");
      return finish(rollback ? Step::scaling : Step::pause);
    }
    if (rollback) {
      // The template that is left behind becomes a revision first, so that it can be returned to.
      if (!rollout_.latest) add_new();
      const bool is_recorded = write_replica_sets(rollout_, deployment_).writes().empty();
      return is_recorded ? roll_back(rollout_, deployment_, *rollback) : finish(Step::scaling);
    }
    if (rollout_.was_scaled()) {
      rollout_.scale(pods);
      // Where scaling has nothing to do, stale annotations must not hold up the rollout.
      if (rollout_.has_resized() || std::ranges::any_of(rollout_.all(), &ScaledSet::is_rescaled)) {
        return finish(Step::scaling);
      }
    }
    if (rollout_.bounds.is_rolling) {
      roll();
    } else {
      recreate();
    }
    return finish(Step::rollout);
  }

 private:
  enum class Step : std::uint8_t { pause, scaling, rollout };

  void add_new() { collision_count_ = add_new_replica_set(rollout_, deployment_, view_); }

  void roll() {
    const bool is_new = !rollout_.latest;
    if (is_new) add_new();
    rollout_.grow_new();
    if (is_new || !rollout_.has_resized()) rollout_.shrink_old();
  }

  void recreate() {
    for (ScaledSet& set : rollout_.old) set.size = 0;
    if (rollout_.has_resized()) return;
    const auto lingering = std::ranges::find_if(
        rollout_.old, [&](const ScaledSet& set) { return may_have_pods(set.object); });
    if (lingering != rollout_.old.end()) {
      waits_.waiting_for(
          fmt::format("the Pods of ReplicaSet {} to be gone", lingering->object.name()));
      return;
    }
    if (!rollout_.latest) add_new();
    rollout_.latest->size = rollout_.bounds.replicas;
  }

  // A terminating Pod counts, since it may still hold what the new ones need.
  bool may_have_pods(const Object& set) const {
    const ReplicaSet typed(set);
    return typed.status().replicas() > 0 ||
           typed.status().observed_generation() < typed.metadata().generation() ||
           !std::ranges::all_of(find_controlled(view_, resources::pods(), set.ns(), set.uid()),
                                has_finished);
  }

  Plan finish(Step step) {
    Plan plan = write_replica_sets(rollout_, deployment_);
    const bool is_scaling = !plan.writes().empty();
    // The status usually tells of the writes before it, and so is made only if they succeed. Once
    // the server has refused one, it tells of the ReplicaSets as they are, whatever happens.
    const std::optional<Failure> failure = view_.last_failure();
    const bool was_refused = is_scaling && failure && failure->error.code() >= 400 &&
                             failure->error.code() != 409 &&
                             failure->error.reason() != "NamespaceTerminating";
    const bool is_creating = rollout_.latest && !as_read_.latest;
    if (was_refused && is_creating && failure->verb == Write::Verb::create) {
      status_.note_failed_creation(rollout_.latest->object, failure->error);
      return std::move(
          plan.finally(status_.plan()).finally(wait_for_quota(view_, deployment_.ns())));
    }
    const Rollout& reported = was_refused ? as_read_ : rollout_;
    if (is_creating && !was_refused)
      status_.note_creation(rollout_.latest->object, collision_count_);
    status_.count(reported);
    if (step == Step::rollout) status_.judge_progress(reported);
    if (was_refused) {
      plan.finally(status_.plan());
    } else {
      // A group of one write is an ordinary write.
      plan.in_parallel(status_.plan());
    }

    // Recreate knows the terminating Pods only through their ReplicaSet, which must outlast them.
    const bool has_ended = step == Step::rollout && status_.is_complete() && waits_.waits().empty();
    if (step == Step::pause || has_ended) {
      trim_history(rollout_, deployment_, plan);
    } else if (!is_scaling && waits_.waits().empty() && rollout_.latest) {
      const ScaledSet& set = *rollout_.latest;
      waits_.waiting_for(
          set.available() < set.size
              ? fmt::format("more Pods of ReplicaSet {} to be available: {} of {} are",
                            set.object.name(), set.available(), set.size)
              : "its ReplicaSets to delete the Pods that they no longer need");
    }
    return std::move(plan.finally(waits_));
  }

  const Object& deployment_;
  const View& view_;
  Rollout as_read_;
  Rollout rollout_;
  DeploymentStatus status_;
  std::int64_t collision_count_ = 0;
  Plan waits_;
};

}  // namespace

Result<Plan> reconcile_deployment(const Object& deployment, View& view) {
  const Result<LabelSelector> selector =
      usable_selector(Deployment(deployment).spec().selector().value(), deployment);
  if (!selector) {
    return refuse_workload(deployment, "InvalidSelector", "spec.selector", selector.error());
  }
  const Result<RolloutBounds> bounds = RolloutBounds::of(deployment);
  if (!bounds)
    return refuse_workload(deployment, "InvalidStrategy", "spec.strategy", bounds.error());
  Claim claim = claim_children(view, deployment, ReplicaSet::resource(), *selector, is_staying);
  if (!claim.changes.writes().empty()) return std::move(claim.changes);
  return DeploymentRun(deployment, rollout_of(deployment, std::move(claim.children), *bounds), view)
      .decide();
}

Controller deployment_controller() {
  // Only the strategy Recreate reads Pods, and only to see that the old ones are gone.
  CacheOptions pods = workload_pod_cache();
  pods.fields = {"metadata.ownerReferences", "status.phase"};
  return {.name = "deployment",
          .resource = Deployment::resource(),
          .reconcile = ObjectReconciler(reconcile_deployment),
          .caches = {{.query = {.resource = ReplicaSet::resource()},
                      .indexes = {controller_index(), label_index()}},
                     std::move(pods),
                     quota_cache()}};
}

}  // namespace keelson::controller_manager

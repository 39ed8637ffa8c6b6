#include "apps/controller_manager/job/controller.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/value/patch.h"

#include "apps/controller_manager/job/accounting.h"
#include "apps/controller_manager/job/conditions.h"
#include "apps/controller_manager/job/leftovers.h"
#include "apps/controller_manager/job/scaling.h"
#include "apps/controller_manager/workloads/ownership.h"
#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/pod_template.h"
#include "apps/controller_manager/workloads/quota.h"
#include "apps/controller_manager/workloads/status.h"

namespace keelson::controller_manager {
namespace {

using types::batch_v1::Job;

// One run of a Job that has not finished.
class JobRun {
 public:
  JobRun(Object job, JobProgress progress, const View* view)
      : job_(std::move(job)),
        progress_(std::move(progress)),
        view_(*view),
        memory_(JobMemory::recall(job_, *view)),
        accounting_(account_for_pods(job_, progress_, memory_)),
        status_(accounting_.status) {
    memory_.observe(progress_, now_);
    // The status usually shows the Pods as this run leaves them, which saves a write. After a
    // failure they may well stay as they are, so it shows them that way.
    const std::optional<Failure> failure = view->last_failure();
    is_wary_ = failure && failure->verb != Write::Verb::replace;
  }

  // The reason for the end is stored before any Pod is deleted, since it may go with those Pods.
  Plan end(const JobEnding& ending) {
    Uids settled;
    for (const Object& pod : accounting_.settled) settled.emplace(pod.uid());
    std::vector<Object> to_delete;
    for (const Object& pod : progress_.active) {
      if (!is_tracked(pod) || settled.contains(pod.uid())) to_delete.push_back(pod);
    }
    // Only a Job that is suspended and has nothing to do may finish without having started.
    if (!progress_.start_time && spec().completions(1) != 0) progress_.start_time = now_;
    if (progress_.start_time && !status_.contains("startTime"))
      status_ = status_.with("startTime", format_timestamp(*progress_.start_time));
    count_running(0, to_delete);
    const std::string_view target = ending.is_success ? "SuccessCriteriaMet" : "FailureTarget";
    set_condition(target, ending);

    Plan plan;
    if (accounting_.is_closed && progress_.active.empty() && progress_.terminating == 0) {
      finish(ending, plan);
    } else {
      plan.waiting_for("its Pods to end, before it is marked as finished");
      // Only this run's own writes are in the way, so the next need not wait for the batch period.
      if (progress_.active.empty() && progress_.terminating == 0) plan.requeue_after(0s);
    }
    plan.in_parallel(accounting_.checks)
        .replace_status(job_, status_)
        .in_parallel(finalizer_removals());
    // A finalizer that cannot be removed must not keep the Pods running.
    if (is_wary_ && job_condition(job_, target)) {
      plan.finally(deletions(to_delete));
    } else {
      plan.in_parallel(deletions(to_delete));
    }
    return std::move(plan.remember(memory_.to_value(job_)));
  }

  Result<Plan> go_on() {
    JobScaling scaling;
    if (!job_.is_deleting()) {
      KEELSON_TRY(scaling, scale_job(job_, progress_, memory_, view_));
    }
    Plan plan = accounting_.checks;
    // The cache may not yet show that the Pods which are missing have succeeded.
    if (memory_.is_inherited && !scaling.to_create.empty()) plan.require_unchanged(job_);
    Plan creations;
    for (const Object& pod : scaling.to_create)
      creations.create(pod).with_events(pod_creation_events());
    // A Pod that the Job itself deletes is no failure, so it loses its finalizer first, unless it
    // has just ended. Those that have lost it already do not wait for the others.
    std::vector<Object> tracked;
    std::vector<Object> untracked;
    Plan untracking;
    for (const Object& pod : scaling.to_delete) {
      (is_tracked(pod) ? tracked : untracked).push_back(pod);
      if (is_tracked(pod)) stop_tracking(untracking, pod, Precondition::version);
    }
    plan.in_parallel(untracking).in_parallel(deletions(tracked)).in_parallel(creations);

    count_running(std::ssize(scaling.to_create), scaling.to_delete);
    Plan report = status_report();
    const Plan removals = finalizer_removals();
    if (is_wary_) {
      plan.finally(report.in_parallel(removals));
    } else {
      plan.in_parallel(report).in_parallel(removals);
    }
    return std::move(plan.finally(deletions(untracked))
                         .finally(lost_finalizers(untracked))
                         .finally(waits(scaling))
                         .remember(memory_.to_value(job_)));
  }

 private:
  types::batch_v1::JobSpec spec() const { return Job(job_).spec(); }

  void set_condition(std::string_view type, const JobEnding& ending) {
    status_ = with_job_condition(status_, type, true, ending.reason, ending.message, now_);
  }

  void count_running(std::int64_t created, const std::vector<Object>& deleted) {
    std::int64_t active = std::ssize(progress_.active);
    std::int64_t ready = std::ranges::count_if(progress_.active, is_ready);
    std::int64_t terminating = progress_.terminating;
    if (!is_wary_) {
      active += created - std::ssize(deleted);
      ready -= std::ranges::count_if(deleted, is_ready);
      terminating += std::ssize(deleted);
    }
    status_ =
        with_count(status_, "active", active).with("ready", ready).with("terminating", terminating);
  }

  // The API server lets startTime move only in the write that ends a suspension.
  Plan status_report() {
    const bool was_suspended = job_condition(job_, "Suspended").has_value();
    const bool toggles = spec().suspend() != was_suspended && !job_.is_deleting();
    if (progress_.start_time && (toggles || !status_.contains("startTime")))
      status_ = status_.with("startTime", format_timestamp(*progress_.start_time));
    if (!toggles) return Plan().replace_status(job_, status_);
    const std::string message = was_suspended ? "Job resumed" : "Job suspended";
    status_ = with_job_condition(status_, "Suspended", !was_suspended,
                                 was_suspended ? "JobResumed" : "JobSuspended", message, now_);
    return Plan()
        .replace_status(job_, status_)
        .with_events({.success_reason = was_suspended ? "Resumed" : "Suspended",
                      .success_message = message});
  }

  void finish(const JobEnding& ending, Plan& plan) {
    set_condition(ending.is_success ? "Complete" : "Failed", ending);
    if (!ending.is_success) {
      plan.warn(job_, ending.reason, ending.message);
      return;
    }
    // The clock of the process that started the Job may have been ahead of this one.
    const Timestamp completed = std::max(now_, progress_.start_time.value_or(now_));
    status_ = status_.with("completionTime", format_timestamp(completed));
    if (progress_.succeeded > spec().completions(progress_.succeeded)) {
      plan.warn(job_, "TooManySucceededPods",
                "Too many succeeded pods running after completion count reached");
    }
    plan.note(job_, "Completed", "Job completed");
  }

  Plan finalizer_removals() const {
    Plan plan;
    for (const Object& pod : accounting_.settled) stop_tracking(plan, pod, Precondition::uid);
    return plan;
  }

  // A Pod that has lost its finalizer for a deletion that never came, and is wanted again, gets it
  // back.
  Plan lost_finalizers(const std::vector<Object>& to_delete) const {
    Plan plan;
    Uids unwanted;
    for (const Object& pod : to_delete) unwanted.emplace(pod.uid());
    if (job_.is_deleting() || spec().suspend()) return plan;
    for (const Object& pod : progress_.active) {
      if (is_tracked(pod) || unwanted.contains(pod.uid())) continue;
      // The Job may have begun to end, and have counted this Pod as failed.
      plan.require_unchanged(job_).add_finalizer(pod, kTrackingFinalizer);
    }
    return plan;
  }

  Plan deletions(const std::vector<Object>& pods) const {
    Plan plan;
    for (const Object& pod : pods)
      plan.remove(pod, {.precondition = Precondition::uid}).with_events(pod_deletion_events());
    if (!pods.empty()) plan.require_unchanged(job_);
    return plan;
  }

  Plan waits(const JobScaling& scaling) const {
    Plan plan = wait_for_quota(view_, job_.ns());
    if (progress_.deadline) plan.requeue_after(*progress_.deadline - now_);
    // The backoff alone would grow to five minutes, where kube-controller-manager waits one.
    if (is_wary_ && !scaling.to_create.empty()) plan.requeue_after(1min);
    if (scaling.retry_at) {
      plan.requeue_after(*scaling.retry_at - now_)
          .waiting_for("the backoff after a failed Pod to end, at " +
                       format_timestamp(*scaling.retry_at));
    }
    if (scaling.awaits_terminating) plan.waiting_for("a terminating Pod to end, to replace it");
    if (spec().suspend()) return std::move(plan.waiting_for("spec.suspend to be false"));
    if (spec().parallelism(1) == 0) return std::move(plan.waiting_for("spec.parallelism to rise"));
    if (!progress_.active.empty() && scaling.to_delete.empty())
      plan.waiting_for(fmt::format("its active Pods to end ({})", progress_.active.size()));
    return plan;
  }

  Object job_;
  JobProgress progress_;
  const View& view_;
  Timestamp now_ = view_.time();
  JobMemory memory_;
  Accounting accounting_;
  Value status_;
  bool is_wary_ = false;
};

// A Pod that is being deleted cannot be given a finalizer, so it is not adopted.
bool may_join_or_leave_job(const Object& pod) {
  return !pod.is_deleting() || !controller_uid(pod).empty();
}

// An adopted Pod is tracked from the same write on, and a released one no longer.
Object tracked_if_controlled(const Object& pod) {
  if (!controller_uid(pod).empty()) return with_tracking(pod);
  const auto finalizers = pod.metadata()["finalizers"].items();
  std::vector<Value> others(finalizers.begin(), finalizers.end());
  if (std::erase(others, Value(kTrackingFinalizer)) == 0) return pod;
  return pod.with({"metadata", "finalizers"}, Value::array(std::move(others)));
}

Result<Plan> run_job(const Object& job, const View& view) {
  const auto spec = Job(job).spec();
  if (const auto mode = spec.completion_mode("NonIndexed");
      mode != "NonIndexed" && mode != "Indexed")
    return Plan().warn(job, "UnknownCompletionMode", "nothing is done in the mode " + quote(mode));
  std::vector<Object> pods;
  const bool selects_all =
      spec.selector().match_labels().size() == 0 && spec.selector().match_expressions().empty();
  if (job.is_deleting() || selects_all) {
    // Those that no longer match must lose their finalizer too. An empty selector, which the API
    // server allows a Job, would adopt every Pod that has no controller.
    pods = find_controlled(view, resources::pods(), job.ns(), job.uid());
  } else {
    const Result<LabelSelector> selector = usable_selector(spec.selector().value(), job);
    if (!selector)
      return refuse_workload(job, "InvalidSelector", "spec.selector", selector.error());
    Claim claim = claim_children(view, job, resources::pods(), *selector, may_join_or_leave_job);
    Plan edits;
    for (const Write& write : claim.changes.writes()) {
      const Object claimed(apply_merge_patch(write.object.value(), write.patch));
      edits.update(write.object, tracked_if_controlled(claimed));
    }
    if (!edits.writes().empty()) return Plan().require_present(job).in_parallel(edits);
    pods = std::move(claim.children);
  }
  KEELSON_TRY(JobProgress progress, JobProgress::of(job, pods, view));
  const std::optional<JobEnding> ending = progress.ending;
  JobRun run(job, std::move(progress), &view);
  if (ending) return run.end(*ending);
  return run.go_on();
}

// A Job that is managed elsewhere stays a key, since its Pods are released once it is gone.
bool may_need_work(const Object& job) { return !final_condition(job) || is_managed_elsewhere(job); }

}  // namespace

Result<Plan> reconcile_job(const Key& key, View& view) {
  const std::optional<Object> job = view.get(Job::resource(), key);
  Plan leftovers = release_leftover_pods(key, job, view);
  if (!job || final_condition(*job)) return leftovers;
  if (is_managed_elsewhere(*job)) {
    return std::move(leftovers.waiting_for(
        fmt::format("the controller {} of spec.managedBy", quote(Job(*job).spec().managed_by()))));
  }
  // The Pods of an earlier Job of this name go first, since they may fill a quota. If they cannot
  // be released, this Job gets every other run.
  const std::optional<Failure> failure = view.last_failure();
  const bool may_be_stuck = failure && failure->verb == Write::Verb::update;
  if (!leftovers.writes().empty() && !may_be_stuck) return leftovers;
  KEELSON_TRY(Plan plan, run_job(*job, view));
  if (plan.writes().empty()) plan.in_parallel(leftovers);
  return plan;
}

Controller job_controller() {
  CacheOptions pods = job_pod_cache();
  pods.indexes.push_back(tracked_pod_index());
  // Finished Jobs are often many, and the template is most of each, so it is fetched when needed.
  const FieldMask fields{"metadata.generation",
                         "spec.activeDeadlineSeconds",
                         "spec.backoffLimit",
                         "spec.backoffLimitPerIndex",
                         "spec.completionMode",
                         "spec.completions",
                         "spec.managedBy",
                         "spec.maxFailedIndexes",
                         "spec.parallelism",
                         "spec.podFailurePolicy",
                         "spec.podReplacementPolicy",
                         "spec.selector",
                         "spec.successPolicy",
                         "spec.suspend",
                         "spec.template.metadata.labels",
                         "spec.template.spec.restartPolicy",
                         "status"};
  return {
      .name = "job",
      .resource = Job::resource(),
      .reconcile = KeyReconciler(reconcile_job),
      .wanted = may_need_work,
      .triggers = {tracked_pod_trigger()},
      // As in kube-controller-manager, one status write reports all the Pods of a second.
      .batch_period = 1s,
      .caches = {{.query = {.resource = Job::resource()}, .fields = fields}, pods, quota_cache()}};
}

}  // namespace keelson::controller_manager

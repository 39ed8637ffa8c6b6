#include "apps/controller_manager/job/progress.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/controller_manager/job/conditions.h"
#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager {
namespace {

using types::batch_v1::JobSpec;
using PodOutcome = JobPod::Outcome;

JobPod job_pod_of(const Object& pod, JobSpec spec, bool waits_for_terminating) {
  JobPod read{.object = pod, .is_tracked = is_tracked(pod)};
  if (spec.completion_mode() == "Indexed") {
    const auto index = parse_integer(pod.annotation(kCompletionIndex).value_or(""));
    read.counts = index && *index >= 0 && *index < spec.completions();
    if (read.counts) read.index = index;
  }
  const std::string_view phase = types::core_v1::Pod(pod).status().phase();
  if (phase == "Succeeded") {
    read.outcome = PodOutcome::succeeded;
  } else if (phase == "Failed" || (pod.is_deleting() && !waits_for_terminating)) {
    read.outcome = PodOutcome::failed;
  }
  return read;
}

// Every Pod is asked for before this fails, so that one round of fetching gets them all.
Result<> judge_failed_pods(std::vector<JobPod>& pods, JobSpec spec, const View& view) {
  Result<> judged;
  if (!spec.pod_failure_policy().exists()) return judged;
  for (JobPod& pod : pods) {
    if (!pod.is_tracked || pod.outcome != PodOutcome::failed) continue;
    if (const Result<Object> whole = view.whole(pod.object)) {
      pod.verdict = judge_failure(spec.pod_failure_policy(), *whole);
    } else {
      judged = whole.error();
    }
  }
  return judged;
}

// The API server refuses a status in which an index has both succeeded and failed, so whichever
// was recorded first stands.
void tally_indexes(JobProgress& progress, types::batch_v1::Job job) {
  const JobSpec spec = job.spec();
  IndexSet& succeeded = progress.succeeded_indexes;
  IndexSet& failed = progress.failed_indexes;
  succeeded = IndexSet::parse(job.status().completed_indexes(), spec.completions());
  failed = IndexSet::parse(job.status().failed_indexes(), spec.completions());
  IndexSet running;
  for (const JobPod& pod : progress.pods) {
    if (!pod.index) continue;
    if (is_active(pod.object)) running.add(*pod.index);
    const bool is_new = pod.is_tracked && !pod.is_listed && !failed.contains(*pod.index);
    if (is_new && pod.outcome == PodOutcome::succeeded) succeeded.add(*pod.index);
  }
  progress.succeeded = succeeded.size();
  if (!spec.has_backoff_limit_per_index()) return;

  const auto lateness = [](const JobPod& pod) {
    return std::pair(IndexFailures::before(pod.object).total(), finish_time(pod.object));
  };
  for (const JobPod& pod : progress.pods) {
    if (!pod.index || !pod.is_tracked || pod.outcome != PodOutcome::failed) continue;
    if (succeeded.contains(*pod.index)) continue;
    const bool was_last_try = !pod.is_ignored() && IndexFailures::before(pod.object).counted >=
                                                       spec.backoff_limit_per_index();
    if (was_last_try || pod.verdict.action == "FailIndex") failed.add(*pod.index);
    if (running.contains(*pod.index)) continue;
    JobPod& latest = progress.to_retry.try_emplace(*pod.index, pod).first->second;
    if (lateness(pod) > lateness(latest)) latest = pod;
  }
  std::erase_if(progress.to_retry, [&](const auto& each) { return failed.contains(each.first); });
}

// With the restart policy OnFailure, containers fail and their Pod does not.
bool has_restarted_too_often(const JobProgress& progress, JobSpec spec) {
  if (spec.template_().spec().restart_policy() != "OnFailure") return false;
  std::int64_t restarts = 0;
  for (const JobPod& pod : progress.pods) {
    const auto status = types::core_v1::Pod(pod.object).status();
    if (status.phase() != "Running" && status.phase() != "Pending") continue;
    for (const auto containers : {status.container_statuses(), status.init_container_statuses()}) {
      for (const auto container : containers) restarts += container.restart_count();
    }
  }
  return restarts >= std::max<std::int64_t>(spec.backoff_limit(6), 1);
}

// The position of the first rule of the successPolicy that is met.
std::optional<std::size_t> met_success_rule(const IndexSet& succeeded, JobSpec spec) {
  const auto rules = spec.success_policy().rules();
  for (std::size_t position = 0; position < rules.size(); ++position) {
    const auto rule = rules[position];
    std::int64_t reached = succeeded.size();
    std::int64_t needed = rule.succeeded_count();
    if (rule.has_succeeded_indexes()) {
      IndexSet named = IndexSet::parse(rule.succeeded_indexes(), spec.completions());
      const std::int64_t count = named.size();
      named.add(succeeded);
      reached += count - named.size();
      needed = std::min(count, rule.succeeded_count(count));
    }
    if (needed > 0 && reached >= needed) return position;
  }
  return std::nullopt;
}

// The first reason that holds is the one that is reported.
std::optional<JobEnding> ending_of(const Object& job, const JobProgress& progress, Timestamp now) {
  for (const bool is_success : {true, false}) {
    if (const auto met = job_condition(job, is_success ? "SuccessCriteriaMet" : "FailureTarget"))
      return JobEnding{is_success, std::string(met->reason()), std::string(met->message())};
  }
  for (const JobPod& pod : progress.pods) {
    if (pod.verdict.action == "FailJob")
      return JobEnding{false, "PodFailurePolicy", pod.verdict.message};
  }
  const JobSpec spec = types::batch_v1::Job(job).spec();
  if (progress.failed > spec.backoff_limit(6) || has_restarted_too_often(progress, spec))
    return JobEnding{false, "BackoffLimitExceeded", "Job has reached the specified backoff limit"};
  if (progress.deadline && *progress.deadline <= now)
    return JobEnding{false, "DeadlineExceeded", "Job was active longer than specified deadline"};
  const std::int64_t failed_indexes = progress.failed_indexes.size();
  if (failed_indexes > spec.max_failed_indexes(failed_indexes)) {
    return JobEnding{false, "MaxFailedIndexesExceeded",
                     "Job has exceeded the specified maximal number of failed indexes"};
  }
  if (failed_indexes > 0 && failed_indexes + progress.succeeded >= spec.completions())
    return JobEnding{false, "FailedIndexes", "Job has failed indexes"};
  if (const auto rule = met_success_rule(progress.succeeded_indexes, spec))
    return JobEnding{true, "SuccessPolicy", fmt::format("Matched rules at index {}", *rule)};
  // Without `completions` the Pods share a queue of work, and the first to succeed found it empty.
  const bool may_stop_pods = spec.has_completions() && !job.is_deleting();
  if (progress.succeeded >= spec.completions(1) && (may_stop_pods || progress.active.empty()))
    return JobEnding{true, "CompletionsReached", "Reached expected number of succeeded pods"};
  return std::nullopt;
}

}  // namespace

Result<JobProgress> JobProgress::of(const Object& job, const std::vector<Object>& pods,
                                    const View& view) {
  const types::batch_v1::Job typed(job);
  const JobSpec spec = typed.spec();
  const auto uncounted = typed.status().uncounted_terminated_pods();
  std::set<std::string_view> listed(uncounted.succeeded().begin(), uncounted.succeeded().end());
  listed.insert(uncounted.failed().begin(), uncounted.failed().end());

  JobProgress progress{.waits_for_terminating = spec.pod_replacement_policy() == "Failed" ||
                                                spec.pod_failure_policy().exists(),
                       .succeeded = typed.status().succeeded() + std::ssize(uncounted.succeeded()),
                       .failed = typed.status().failed() + std::ssize(uncounted.failed())};
  for (const Object& pod : pods) {
    progress.pods.push_back(job_pod_of(pod, spec, progress.waits_for_terminating));
    progress.pods.back().is_listed = listed.contains(pod.uid());
    if (is_active(pod)) progress.active.push_back(pod);
    if (pod.is_deleting() && !has_finished(pod)) ++progress.terminating;
  }
  KEELSON_CHECK(judge_failed_pods(progress.pods, spec, view));
  for (const JobPod& pod : progress.pods) {
    if (!pod.is_tracked || pod.is_listed || !pod.counts) continue;
    if (pod.outcome == PodOutcome::succeeded) ++progress.succeeded;
    if (pod.outcome == PodOutcome::failed && !pod.is_ignored()) ++progress.failed;
  }
  if (spec.completion_mode() == "Indexed") tally_indexes(progress, typed);

  const Timestamp now = view.time();
  progress.start_time = time_in(typed.status().start_time());
  if (!spec.suspend() && (!progress.start_time || job_condition(job, "Suspended")))
    progress.start_time = std::chrono::floor<std::chrono::seconds>(now);
  if (!spec.suspend() && spec.has_active_deadline_seconds())
    progress.deadline = seconds_after(*progress.start_time, spec.active_deadline_seconds());
  progress.ending = ending_of(job, progress, now);
  return progress;
}

}  // namespace keelson::controller_manager

#include "apps/controller_manager/job/scaling.h"

#include <algorithm>

#include "apps/controller_manager/job/accounting.h"
#include "apps/controller_manager/workloads/pod_state.h"

namespace keelson::controller_manager {
namespace {

std::int64_t wanted_active(types::batch_v1::JobSpec spec, const JobProgress& progress) {
  if (spec.suspend()) return 0;
  const std::int64_t parallelism = std::max<std::int64_t>(spec.parallelism(1), 0);
  if (spec.has_completions())
    return std::clamp<std::int64_t>(spec.completions() - progress.succeeded, 0, parallelism);
  // The queue of work is empty. The Pods that run may finish theirs, and none is added.
  return progress.succeeded > 0 ? std::ssize(progress.active) : parallelism;
}

// Those without an index of their own, and then as many others as are more than `wanted`.
std::vector<Object> surplus_pods(const JobProgress& progress, std::int64_t wanted) {
  std::vector<Object> surplus;
  std::vector<Object> kept;
  std::map<std::int64_t, std::vector<Object>> by_index;
  for (const JobPod& pod : progress.pods) {
    if (!is_active(pod.object)) continue;
    (pod.index ? by_index[*pod.index] : pod.counts ? kept : surplus).push_back(pod.object);
  }
  for (auto& [index, rivals] : by_index) {
    if (rivals.size() > 1) sort_by_progress(rivals);
    kept.push_back(rivals.back());
    surplus.insert(surplus.end(), rivals.begin(), rivals.end() - 1);
  }
  if (std::ssize(kept) > wanted) {
    sort_by_progress(kept);
    surplus.insert(surplus.end(), kept.begin(), kept.end() - wanted);
  }
  if (std::ssize(surplus) > kMostJobPodsInOneRun)
    surplus.erase(surplus.begin() + kMostJobPodsInOneRun, surplus.end());
  return surplus;
}

IndexSet occupied_indexes(const JobProgress& progress) {
  IndexSet occupied = progress.succeeded_indexes;
  occupied.add(progress.failed_indexes);
  for (const JobPod& pod : progress.pods) {
    const bool holds_its_index =
        progress.waits_for_terminating ? !has_finished(pod.object) : is_active(pod.object);
    if (pod.index && holds_its_index) occupied.add(*pod.index);
  }
  return occupied;
}

Result<JobScaling> fill_indexes(const Object& job, const JobProgress& progress, std::int64_t count,
                                const View& view) {
  JobScaling scaling;
  std::optional<Object> whole;
  const std::int64_t completions = types::batch_v1::Job(job).spec().completions();
  for (const std::int64_t index : occupied_indexes(progress).first_missing(count, completions)) {
    IndexFailures failures;
    if (const auto retry = progress.to_retry.find(index); retry != progress.to_retry.end()) {
      const JobPod& failed = retry->second;
      failures = IndexFailures::before(failed.object);
      ++(failed.is_ignored() ? failures.ignored : failures.counted);
      if (const Timestamp due = retry_time(failures.total(), finish_time(failed.object));
          due > view.time()) {
        scaling.retry_at = std::min(due, scaling.retry_at.value_or(due));
        continue;
      }
    }
    if (!whole) {
      KEELSON_TRY(whole, view.whole(job));
    }
    scaling.to_create.push_back(new_indexed_pod(*whole, index, failures));
  }
  return scaling;
}

}  // namespace

Result<JobScaling> scale_job(const Object& job, const JobProgress& progress,
                             const JobMemory& memory, const View& view) {
  const auto spec = types::batch_v1::Job(job).spec();
  const std::int64_t wanted = wanted_active(spec, progress);
  JobScaling scaling{.to_delete = surplus_pods(progress, wanted)};
  std::int64_t missing = wanted - std::ssize(progress.active);
  if (!scaling.to_delete.empty() || missing <= 0) return scaling;
  if (progress.waits_for_terminating) missing -= progress.terminating;
  if (missing <= 0) return JobScaling{.awaits_terminating = true};
  const Timestamp due = retry_time(memory.failures, memory.last_failure);
  if (!spec.has_backoff_limit_per_index() && due > view.time()) return JobScaling{.retry_at = due};

  missing = std::min(missing, kMostJobPodsInOneRun);
  if (spec.completion_mode() == "Indexed") return fill_indexes(job, progress, missing, view);
  KEELSON_TRY(const Object whole, view.whole(job));
  scaling.to_create.assign(missing, new_job_pod(whole));
  return scaling;
}

}  // namespace keelson::controller_manager

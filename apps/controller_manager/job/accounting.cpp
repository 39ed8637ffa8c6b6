#include "apps/controller_manager/job/accounting.h"

#include <algorithm>

#include "apps/controller_manager/workloads/status.h"

namespace keelson::controller_manager {
namespace {

// One of the two counters, with its list of UIDs.
struct PodTally {
  std::int64_t count;
  std::vector<Value> uncounted;
};

bool is_tracked_among(const Object& pod, const Uids& uids) {
  return uids.contains(pod.uid()) && is_tracked(pod);
}

// Whether the Job has nothing more to learn from the Pod.
bool is_settled(const JobPod& pod, const Object& job, const JobProgress& progress) {
  if (job.is_deleting() || progress.ending || pod.is_listed) return true;
  if (pod.outcome != JobPod::Outcome::failed) return pod.outcome == JobPod::Outcome::succeeded;
  const auto retry = progress.to_retry.find(pod.index.value_or(-1));
  return retry == progress.to_retry.end() || retry->second.object.uid() != pod.object.uid();
}

// A Job that fails takes its unfinished Pods with it, and those count as failures too.
bool counts_as_failure(const JobPod& pod, const JobProgress& progress) {
  if (pod.outcome == JobPod::Outcome::none) return progress.ending && !progress.ending->is_success;
  return pod.outcome == JobPod::Outcome::failed && !pod.is_ignored();
}

Value with_tally(const Value& status, std::string_view field, PodTally tally) {
  const Value& lists = status["uncountedTerminatedPods"];
  const Value others = lists.is_map() ? lists.without(field) : Value::map();
  return with_count(status, field, tally.count)
      .with("uncountedTerminatedPods",
            tally.uncounted.empty() ? others
                                    : others.with(field, Value::array(std::move(tally.uncounted))));
}

}  // namespace

Accounting account_for_pods(const Object& job, const JobProgress& progress,
                            const JobMemory& memory) {
  const types::batch_v1::Job typed(job);
  const bool is_indexed = typed.spec().completion_mode() == "Indexed";
  std::map<std::string_view, bool> tracked_by_uid;
  for (const JobPod& pod : progress.pods) {
    if (pod.is_listed) tracked_by_uid.emplace(pod.object.uid(), pod.is_tracked);
  }
  // A listed Pod that the cache lacks, and never had, may be one that it does not show yet.
  Uids unseen;
  const auto carried_over = [&](std::int64_t count, types::List<std::string_view> listed) {
    PodTally tally{.count = count};
    for (const std::string_view uid : listed) {
      const auto pod = tracked_by_uid.find(uid);
      if (pod != tracked_by_uid.end() && pod->second) {
        tally.uncounted.emplace_back(uid);
        continue;
      }
      ++tally.count;
      if (pod == tracked_by_uid.end() && !memory.ended.contains(uid)) unseen.emplace(uid);
    }
    return tally;
  };
  const auto stored = typed.status();
  const auto lists = stored.uncounted_terminated_pods();
  PodTally succeeded = carried_over(stored.succeeded(), lists.succeeded());
  PodTally failed = carried_over(stored.failed(), lists.failed());

  Accounting accounting{.is_closed = std::ranges::none_of(progress.pods, &JobPod::is_tracked)};
  if (memory.is_inherited && !unseen.empty()) {
    accounting.checks.require_none(resources::pods(), Key(job.ns(), ""),
                                   "that the Job is about to count is still tracked",
                                   {is_tracked_among, std::move(unseen)});
  }
  for (const JobPod& pod : progress.pods) {
    if (std::ssize(accounting.settled) >= kMostJobPodsInOneRun) break;
    if (!pod.is_tracked || !is_settled(pod, job, progress)) continue;
    PodTally* tally = counts_as_failure(pod, progress) ? &failed : nullptr;
    if (pod.outcome == JobPod::Outcome::succeeded && !is_indexed) tally = &succeeded;
    if (tally != nullptr && pod.counts && !pod.is_listed) {
      if (std::ssize(succeeded.uncounted) + std::ssize(failed.uncounted) >= kMostJobPodsInOneRun)
        continue;
      tally->uncounted.emplace_back(pod.object.uid());
      // The process before this one may have counted it already.
      if (memory.is_inherited) accounting.checks.require_unchanged(pod.object);
    }
    accounting.settled.push_back(pod.object);
  }

  Value status = stored.value();
  if (is_indexed) {
    succeeded.count = progress.succeeded;
    status = succeeded.count > 0
                 ? status.with("completedIndexes", progress.succeeded_indexes.text())
                 : status.without("completedIndexes");
  }
  if (typed.spec().has_backoff_limit_per_index())
    status = status.with("failedIndexes", progress.failed_indexes.text());
  status = with_tally(status, "succeeded", std::move(succeeded));
  accounting.status = with_tally(status, "failed", std::move(failed));
  return accounting;
}

}  // namespace keelson::controller_manager

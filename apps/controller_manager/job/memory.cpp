#include "apps/controller_manager/job/memory.h"

#include <algorithm>

#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager {

JobMemory JobMemory::recall(const Object& job, const View& view) {
  const Value remembered = view.remembered();
  if (remembered["uid"].as_string() != job.uid())
    return {.is_inherited = types::batch_v1::Job(job).status().value().size() > 0};
  JobMemory memory{.has_gaps = view.last_failure().has_value(),
                   .is_inherited = remembered["inherited"].as_bool(),
                   .failures = remembered["failures"].as_integer(),
                   .last_failure = Timestamp(Duration(remembered["lastFailure"].as_integer()))};
  for (const Value& uid : remembered["ended"].items()) memory.ended.emplace(uid.as_string());
  return memory;
}

Value JobMemory::to_value(const Object& job) const {
  return Value::map({{"uid", job.uid()},
                     {"inherited", is_inherited},
                     {"ended", Value::array(std::vector<Value>(ended.begin(), ended.end()))},
                     {"failures", failures},
                     {"lastFailure", last_failure.time_since_epoch().count()}});
}

void JobMemory::observe(const JobProgress& progress, Timestamp now) {
  Uids still_tracked;
  // Of a success and a failure in the same second, the success counts as the later.
  std::vector<std::pair<Timestamp, bool>> outcomes;
  for (const JobPod& pod : progress.pods) {
    const bool has_ended = pod.outcome != JobPod::Outcome::none;
    if (pod.is_tracked && (has_ended || pod.is_listed)) still_tracked.emplace(pod.object.uid());
    // The Pods that are left tell of the failures that were missed.
    const bool is_news = pod.is_tracked ? !ended.contains(pod.object.uid())
                                        : has_gaps && !pod.object.is_deleting() &&
                                              finish_time(pod.object) > last_failure;
    if (has_ended && is_news && pod.counts)
      outcomes.emplace_back(finish_time(pod.object), pod.outcome == JobPod::Outcome::succeeded);
  }
  ended = std::move(still_tracked);
  std::ranges::sort(outcomes);
  for (const auto& [time, is_success] : outcomes) {
    failures = is_success ? 0 : failures + 1;
    // A kubelet whose clock is far ahead must not hold the Job up for that long.
    last_failure = std::min(time, now);
  }
}

Timestamp retry_time(std::int64_t failures, Timestamp last_failure) {
  if (failures <= 0) return Timestamp::min();
  return seconds_after(last_failure, std::min(10 << std::min<std::int64_t>(failures - 1, 6), 600));
}

}  // namespace keelson::controller_manager

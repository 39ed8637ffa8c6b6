#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "apps/controller_manager/job/index_set.h"
#include "apps/controller_manager/job/pods.h"

namespace keelson::controller_manager {

using Uids = std::set<std::string, std::less<>>;

// A Pod of a Job, and what it means for that Job. A plain value.
struct JobPod {
  enum class Outcome : std::uint8_t { none, succeeded, failed };

  bool is_ignored() const { return verdict.action == "Ignore"; }

  Object object;
  // Nothing unless the Job is Indexed and has that index.
  std::optional<std::int64_t> index;
  // False in an Indexed Job for a Pod without such an index.
  bool counts = true;
  bool is_tracked = false;
  // Its UID is in status.uncountedTerminatedPods, so how it counts is decided.
  bool is_listed = false;
  // A Pod that is being deleted has failed, unless the Job waits for such Pods to end.
  Outcome outcome = Outcome::none;
  // Only a tracked Pod is judged.
  FailureVerdict verdict;
};

// Why a Job ends. A plain value.
struct JobEnding {
  bool is_success = false;
  std::string reason;
  std::string message;
};

// How far a Job has come, by its status and by the Pods that this does not show yet. A plain value.
struct JobProgress {
  // It fails with the reason "Pending" while a Pod that a failure policy must judge is fetched.
  static Result<JobProgress> of(const Object& job, const std::vector<Object>& pods,
                                const View& view);

  std::vector<JobPod> pods;
  std::vector<Object> active;
  std::int64_t terminating = 0;
  // A Pod that is being deleted is replaced only once it has ended.
  bool waits_for_terminating = false;

  std::int64_t succeeded = 0;
  std::int64_t failed = 0;
  IndexSet succeeded_indexes;
  IndexSet failed_indexes;
  // With backoffLimitPerIndex, the last failed Pod of each index that awaits another try. It alone
  // knows how often the index has failed, so it stays tracked until its successor exists.
  std::map<std::int64_t, JobPod> to_retry;

  // When the Job began to run or was last resumed. Nothing if it has always been suspended.
  std::optional<Timestamp> start_time;
  // When activeDeadlineSeconds runs out, if it is counting.
  std::optional<Timestamp> deadline;
  std::optional<JobEnding> ending;
};

}  // namespace keelson::controller_manager

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keelson/controller/view.h"
#include "keelson/types/batch_v1.h"

// A Job's Pods, one at a time.
namespace keelson::controller_manager {

// A Pod keeps this until the Job's status has taken note of how it ended.
inline constexpr std::string_view kTrackingFinalizer = "batch.kubernetes.io/job-tracking";
inline constexpr std::string_view kCompletionIndex = "batch.kubernetes.io/job-completion-index";

// Every Pod, with the fields that this folder reads.
CacheOptions job_pod_cache();

// It has the tracking finalizer.
bool is_tracked(const Object& pod);
Object with_tracking(const Object& pod);
// Adds the write that removes the tracking finalizer.
void stop_tracking(Plan& plan, const Object& pod, Precondition precondition);

// With backoffLimitPerIndex, how often the earlier Pods of an index have failed. Each Pod carries
// this in its annotations. A plain value.
struct IndexFailures {
  static IndexFailures before(const Object& pod);
  std::int64_t total() const { return counted + ignored; }

  std::int64_t counted = 0;
  std::int64_t ignored = 0;
};

// What a podFailurePolicy says of a failed Pod. A plain value.
struct FailureVerdict {
  // "Count", "Ignore", "FailIndex" or "FailJob".
  std::string action = "Count";
  // Which rule matched, and why.
  std::string message;
};

// It needs the whole Pod.
FailureVerdict judge_failure(types::batch_v1::PodFailurePolicy policy, const Object& pod);

// The best guess at when a Pod that has ended, or is being deleted, stopped running.
Timestamp finish_time(const Object& pod);

// Sorts active Pods so that the one whose deletion loses the least work comes first.
void sort_by_progress(std::vector<Object>& pods);

// These need the whole Job.
Object new_job_pod(const Object& job);
Object new_indexed_pod(const Object& job, std::int64_t index, IndexFailures failures);

}  // namespace keelson::controller_manager

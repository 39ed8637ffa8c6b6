#pragma once

#include "apps/controller_manager/job/memory.h"
#include "apps/controller_manager/job/progress.h"

// A Pod may be deleted as soon as it has ended, and the program may stop after any write. It is
// still counted exactly once, in three steps:
//
//   1. Its UID is listed in the Job's status.uncountedTerminatedPods.
//   2. Its tracking finalizer is removed.
//   3. A later run sees that, and moves the UID from the list into a counter.
//
// An Indexed Job's successes need no list, since recording an index twice changes nothing.
namespace keelson::controller_manager {

// The most Pods that one run creates, deletes or counts. It keeps the status small, and lets a
// change of mind take effect soon.
inline constexpr std::int64_t kMostJobPodsInOneRun = 500;

// A plain value.
struct Accounting {
  // With the counters, the lists and the indexes brought up to date.
  Value status;
  // The Pods that may lose their finalizer once that status is stored.
  std::vector<Object> settled;
  // Live reads for what the status takes from a cache that may be too old.
  Plan checks;
  // No Pod is tracked any longer.
  bool is_closed = false;
};

Accounting account_for_pods(const Object& job, const JobProgress& progress,
                            const JobMemory& memory);

}  // namespace keelson::controller_manager

#pragma once

#include "apps/controller_manager/job/progress.h"

namespace keelson::controller_manager {

// What one run of a Job tells the next. A plain value.
struct JobMemory {
  // What the view remembers, if that is about this Job.
  static JobMemory recall(const Object& job, const View& view);
  Value to_value(const Object& job) const;

  // Takes note of the Pods that have ended since the last run.
  void observe(const JobProgress& progress, Timestamp now);

  // Pods may have lost their finalizer unobserved: before a restart, or in a run that then failed.
  bool has_gaps = true;
  // Another process has worked on the Job, and the caches may not yet show all that it wrote.
  bool is_inherited = false;
  // The Pods that the last run saw tracked, although they had ended or were listed in the status.
  Uids ended;
  // The Pods that have failed since the last one succeeded, and when the latest did.
  std::int64_t failures = 0;
  Timestamp last_failure;
};

// When a Pod may be tried again: 10 s after the first failure, doubling to 10 minutes.
Timestamp retry_time(std::int64_t failures, Timestamp last_failure);

}  // namespace keelson::controller_manager

#pragma once

#include "apps/controller_manager/job/memory.h"
#include "apps/controller_manager/job/progress.h"

namespace keelson::controller_manager {

// The Pods that a Job which is not ending should gain or lose now. A plain value.
struct JobScaling {
  std::vector<Object> to_create;
  std::vector<Object> to_delete;
  // When a Pod that is held back by earlier failures may be created.
  std::optional<Timestamp> retry_at;
  // A Pod is held back until one that is being deleted has ended.
  bool awaits_terminating = false;
};

// It fails with the reason "Pending" while the Job's template is fetched.
Result<JobScaling> scale_job(const Object& job, const JobProgress& progress,
                             const JobMemory& memory, const View& view);

}  // namespace keelson::controller_manager

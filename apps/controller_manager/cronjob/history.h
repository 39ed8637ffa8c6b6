#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keelson/controller/view.h"

// The Jobs that a CronJob has started.
namespace keelson::controller_manager {

inline constexpr std::string_view kScheduledTimestamp =
    "batch.kubernetes.io/cronjob-scheduled-timestamp";

// The name is what keeps a scheduled time from being run twice.
std::string scheduled_job_name(const Object& cron_job, Timestamp scheduled);

// A CronJob's status, brought up to date with its Jobs. A plain value.
struct CronHistory {
  // `last_started` is the time of a run that is known to have been created, cached or not.
  static CronHistory of(const Object& cron_job, std::optional<Timestamp> last_started,
                        const View& view);

  Value status;
  std::optional<Timestamp> last_schedule;
  // The Jobs that it controls, and those of them that the status lists as active.
  std::vector<Object> jobs;
  std::vector<Object> active;
  // The Events that tell what has changed in the status.
  Plan notes;
  // The warnings, and the live reads that confirm that a Job is gone.
  Plan doubts;
};

// Deletes the finished Jobs beyond the history limits, oldest first.
Plan trim_history(const Object& cron_job, const std::vector<Object>& jobs);

// Adds the delete of one Job with its Pods, and its Events.
void delete_scheduled_job(Plan& plan, const Object& job);

}  // namespace keelson::controller_manager

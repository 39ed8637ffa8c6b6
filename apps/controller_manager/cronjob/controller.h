#pragma once

#include "keelson/base/time_zone.h"
#include "keelson/controller/controller.h"

namespace keelson::controller_manager {

// Starts a CronJob's Jobs on schedule, reports them, and deletes the oldest finished ones.
// `default_zone` is for a CronJob without spec.timeZone.
Result<Plan> reconcile_cron_job(const Object& cron_job, View& view, const TimeZone& default_zone);

// The default zone is this process's own. It needs no right beyond the stock role
// system:controller:cronjob-controller.
Controller cron_job_controller();

}  // namespace keelson::controller_manager

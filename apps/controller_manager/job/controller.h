#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager {

// Runs the Pods of the Job with this key, and counts them. It also takes the tracking finalizer
// off the Pods of a Job of that name that has finished or is gone. A key without a name stands for
// the namespace's Pods that have no controller.
Result<Plan> reconcile_job(const Key& key, View& view);

// It needs no right beyond the stock role system:controller:job-controller.
Controller job_controller();

}  // namespace keelson::controller_manager

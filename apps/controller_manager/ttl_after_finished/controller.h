#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager {

// Deletes a Job, with its Pods, spec.ttlSecondsAfterFinished after it has finished.
Result<Plan> reconcile_finished_job(const Object& job, View& view);

// It needs no right beyond the stock role system:controller:ttl-after-finished-controller.
Controller ttl_after_finished_controller();

}  // namespace keelson::controller_manager

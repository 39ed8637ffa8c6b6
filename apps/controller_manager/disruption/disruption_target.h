#pragma once

#include "keelson/controller/controller.h"

// A Pod gets the condition DisruptionTarget just before it is evicted or preempted.
namespace keelson::controller_manager {

// That condition, for a strategic merge patch. The cache must keep metadata.generation.
Value disruption_target(const Object& pod, bool holds, Timestamp now);

// Sets it to False when the Pod has not been deleted two minutes later. Otherwise a Job's failure
// policy would blame that disruption for whatever ends the Pod.
Result<Plan> reconcile_disruption_target(const Object& pod, View& view);

Controller disruption_target_controller();

}  // namespace keelson::controller_manager

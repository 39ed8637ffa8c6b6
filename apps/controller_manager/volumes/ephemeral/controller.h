#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager::volumes {

// Creates the claim of each of a Pod's ephemeral volumes. The garbage collector deletes it.
Result<Plan> reconcile_ephemeral_volumes(const Object& pod, View& view);
Controller ephemeral_volume_controller();

}  // namespace keelson::controller_manager::volumes

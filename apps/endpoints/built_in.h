#pragma once

#include "keelson/manager/manager.h"

#include "apps/endpoints/settings.h"

namespace keelson::endpoints {

// Warns when kube-controller-manager writes to what these controllers keep. No Lease keeps the two
// apart, and together they make duplicate slices and undo each other's writes.
Task<Result<>> warn_of_built_in_controllers(Manager* manager, Settings settings);

}  // namespace keelson::endpoints

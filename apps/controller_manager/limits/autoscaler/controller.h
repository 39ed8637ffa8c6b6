#pragma once

#include "keelson/controller/controller.h"

#include "apps/controller_manager/limits/settings.h"
#include "apps/controller_manager/served/kinds.h"

namespace keelson::controller_manager::limits {

// Scales the target of each HorizontalPodAutoscaler, once in each sync period. Make it again
// whenever the settings' `pod_fields` change.
Controller autoscaler_controller(const Published<ServedKinds>& kinds,
                                 const LimitSettings& settings);

}  // namespace keelson::controller_manager::limits

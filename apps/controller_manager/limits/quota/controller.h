#pragma once

#include "keelson/controller/controller.h"

#include "apps/controller_manager/limits/settings.h"
#include "apps/controller_manager/served/kinds.h"

namespace keelson::controller_manager::limits {

// Keeps the status of each ResourceQuota, by which the API server admits objects. Make it again
// whenever `kinds` or the settings' `pod_fields` change.
Controller quota_controller(const Published<ServedKinds>& kinds, const LimitSettings& settings);

}  // namespace keelson::controller_manager::limits

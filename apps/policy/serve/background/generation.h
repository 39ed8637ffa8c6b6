#pragma once

#include "apps/policy/serve/background/sight.h"

namespace keelson::policy::serve {

// For an errand's key: makes and synchronizes the targets of a trigger that exists.
Result<Plan> plan_generation(const Key& key, Sight& sight);

// For the key of a target: deletes it once its trigger or its rule is gone.
Result<Plan> plan_sweep(const Key& key, Sight& sight);

}  // namespace keelson::policy::serve

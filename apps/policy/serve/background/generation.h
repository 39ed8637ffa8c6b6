#pragma once

#include "apps/policy/serve/background/reconcile_context.h"

namespace keelson::policy::serve {

// For a rule binding's key: makes and synchronizes the targets of a trigger that exists.
Result<Plan> plan_generation(const Key& key, ReconcileContext& context);

// For the key of a target: deletes it once its trigger or its rule is gone.
Result<Plan> plan_sweep(const Key& key, ReconcileContext& context);

}  // namespace keelson::policy::serve

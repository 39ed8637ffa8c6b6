#pragma once

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/serve/background/reconcile_context.h"

namespace keelson::policy::serve {

// For a rule binding's key: runs a mutate-existing rule once for each write of its trigger.
Result<Plan> plan_mutation(const Key& key, ReconcileContext& context);

// Patches the result's target, if it has one that is to change.
Result<> write_mutation(Plan& plan, const RuleResult& result, const PolicySet& policy_set,
                        const Settings& settings);

}  // namespace keelson::policy::serve

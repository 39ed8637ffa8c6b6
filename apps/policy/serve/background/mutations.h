#pragma once

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/serve/background/sight.h"

namespace keelson::policy::serve {

// For an errand's key: runs a mutate-existing rule once for each write of its trigger.
Result<Plan> plan_mutation(const Key& key, Sight& sight);

// Patches the result's target, if it has one that is to change.
Result<> write_mutation(Plan& plan, const RuleResult& result, const Rulebook& book);

}  // namespace keelson::policy::serve

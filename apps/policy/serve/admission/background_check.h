#pragma once

#include <string>
#include <vector>

#include "apps/policy/engine/policy.h"
#include "apps/policy/serve/state/lookups.h"
#include "apps/policy/serve/state/settings.h"

namespace keelson::policy::serve {

// Fails unless keelson has the right that these resourceAttributes of an access review describe.
Result<> check_right(LookupCluster& cluster, const Value& attributes, const Resource& resource);

// Checks the rules of a policy that generate or mutate existing objects: the scope of their
// targets, keelson's rights to those, and what an edit may change. `before` is nullptr for a new
// policy. What only Kyverno refuses is a warning without --kyverno-compat. Any thread.
Result<> check_background_rules(const Policy& policy, const Policy* before,
                                const Settings& settings, LookupCluster& cluster,
                                std::vector<std::string>& warnings);

}  // namespace keelson::policy::serve

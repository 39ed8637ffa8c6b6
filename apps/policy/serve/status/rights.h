#pragma once

#include <span>
#include <string>
#include <vector>

#include "keelson/client/api_resources.h"

#include "apps/policy/engine/policy.h"
#include "apps/policy/serve/state/needs.h"
#include "apps/policy/serve/state/settings.h"

// The rights that a policy needs, as far as its text tells. access_reviews.h finds which of them an
// account lacks. Any thread.
namespace keelson::policy::serve {

// For triggers, sources, targets, lookups, scans and reports. A kind that only a variable names is
// left out, and a namespace that only a variable names stands for every namespace.
std::vector<Need> needs_of(const Policy& policy, const ApiResources& api, const Settings& settings);

// Such as "get, list secrets in namespace a; patch deployments.apps", of those with this purpose.
std::string describe_needs(std::span<const Need> needs, Need::Purpose purpose);

}  // namespace keelson::policy::serve

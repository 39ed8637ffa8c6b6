#pragma once

#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// Whether the policy's rules for Pods are extended to the controllers of Pods.
bool has_autogen(const Value& policy);

// The rules that autogen derives from one rule of such a policy: none, or one for CronJobs and one
// for the other controllers.
std::vector<Value> autogen_rules(const Value& policy, const Value& rule);

// For the kinds that the policy's annotation names in vain.
std::vector<Error> autogen_warnings(const Value& policy);

}  // namespace keelson::policy

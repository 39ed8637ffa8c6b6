#pragma once

#include <vector>

#include "keelson/value/value.h"

namespace keelson::policy {

// Whether the policy's rules for Pods are extended to the controllers of Pods.
bool has_autogen(const Value& policy);

// The rules that autogen derives from one rule of such a policy: none, or one for CronJobs and one
// for the other controllers.
std::vector<Value> autogen_rules(const Value& policy, const Value& rule);

}  // namespace keelson::policy

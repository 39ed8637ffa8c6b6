#pragma once

#include <vector>

#include "keelson/value/value.h"

namespace keelson::policy {

// Whether the policy's rules for Pods are extended to the controllers of Pods.
bool has_autogen(const Value& policy);

// What autogen makes of one rule of such a policy: none, or one each for controllers and CronJobs.
std::vector<Value> autogen_rules(const Value& policy, const Value& rule);

}  // namespace keelson::policy

#pragma once

#include <vector>

#include "apps/policy/serve/background/reconcile_context.h"

namespace keelson::policy::serve {

// The name of the controller that runs generate or mutate-existing rules.
inline std::string_view controller_of(RuleType type) {
  return type == RuleType::generate ? "generate" : "mutate-existing";
}

// The controllers, with their caches and triggers, that the config's latest rules need.
std::vector<Controller> background_controllers(const ControllerConfig& common);
// Whether those would be the same for both.
bool need_the_same_controllers(const BackgroundRules& left, const BackgroundRules& right);

}  // namespace keelson::policy::serve

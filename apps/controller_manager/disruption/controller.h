#pragma once

#include <vector>

#include "keelson/controller/controller.h"

namespace keelson::controller_manager {

// The first keeps the status of each PodDisruptionBudget, and the second clears stale
// DisruptionTarget conditions. They need no right beyond the stock role
// system:controller:disruption-controller.
std::vector<Controller> disruption_controllers();

}  // namespace keelson::controller_manager

#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager {

// Keeps a Pod and its claims for each of the StatefulSet's ordinals, and updates them in order.
Result<Plan> reconcile_stateful_set(const Object& set, View& view);

// It needs no right beyond the stock role system:controller:statefulset-controller.
Controller stateful_set_controller();

}  // namespace keelson::controller_manager

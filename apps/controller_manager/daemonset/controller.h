#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager {

// Keeps one Pod on each Node that suits the DaemonSet, and updates them by its strategy.
Result<Plan> reconcile_daemon_set(const Object& set, View& view);

// It needs no right beyond the stock role system:controller:daemon-set-controller.
Controller daemon_set_controller();

}  // namespace keelson::controller_manager

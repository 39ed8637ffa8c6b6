#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager {

// Keeps as many Pods as the ReplicaSet asks for, and reports them in its status.
Result<Plan> reconcile_replica_set(const Object& set, View& view);

// It needs no right beyond the stock role system:controller:replicaset-controller.
Controller replica_set_controller();

}  // namespace keelson::controller_manager

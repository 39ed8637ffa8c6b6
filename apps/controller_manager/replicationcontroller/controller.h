#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager {

// Keeps as many Pods as the ReplicationController asks for, exactly as for a ReplicaSet.
Result<Plan> reconcile_replication_controller(const Object& set, View& view);

// It needs no right beyond the stock role system:controller:replication-controller.
Controller replication_controller();

}  // namespace keelson::controller_manager

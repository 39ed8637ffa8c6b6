#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager {

// Keeps a ReplicaSet for the Deployment's template, and moves its replicas there by its strategy.
Result<Plan> reconcile_deployment(const Object& deployment, View& view);

// It needs no right beyond the stock role system:controller:deployment-controller.
Controller deployment_controller();

}  // namespace keelson::controller_manager

#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager::identity {

// Gives each ClusterRole with an aggregationRule the rules of the roles that it selects. It needs
// no right beyond the stock role system:controller:clusterrole-aggregation-controller.
Controller role_aggregation_controller();

}  // namespace keelson::controller_manager::identity

#pragma once

#include <vector>

#include "keelson/controller/controller.h"

#include "apps/controller_manager/nodes/settings.h"

// The node lifecycle controller, in four parts that meet only in the cluster's objects. They need
// no right beyond the stock role system:controller:node-controller.
namespace keelson::controller_manager::nodes {

// Sets the conditions of a Node that has sent no heartbeat for the grace period to Unknown.
Controller heartbeat_controller(const NodeSettings& settings);
// Keeps a Node's taints in step with its conditions and its cordon, and its beta labels of the
// operating system and architecture with the stable ones. It never begins an eviction.
Controller node_taint_controller();
// Taints the Nodes that are not ready NoExecute, as fast as the health of their zones allows.
Controller zone_controller(const NodeSettings& settings);
// Marks the Pods of an unreachable Node as not ready.
Controller pod_readiness_controller();

inline std::vector<Controller> lifecycle_controllers(const NodeSettings& settings) {
  return {node_taint_controller(), heartbeat_controller(settings), zone_controller(settings),
          pod_readiness_controller()};
}

}  // namespace keelson::controller_manager::nodes

#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager::nodes {

// Deletes each Pod that does not tolerate a NoExecute taint of its Node, or no longer does. It
// needs no right beyond the stock role system:controller:node-controller.
Controller taint_eviction_controller();

}  // namespace keelson::controller_manager::nodes

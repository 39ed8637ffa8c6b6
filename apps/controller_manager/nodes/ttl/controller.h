#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager::nodes {

// Tells each kubelet, by an annotation of its Node, how long it may cache Secrets and ConfigMaps in
// a cluster of this size. It needs no right beyond the stock role system:controller:ttl-controller.
Controller ttl_controller();

}  // namespace keelson::controller_manager::nodes

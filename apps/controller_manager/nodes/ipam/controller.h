#pragma once

#include "keelson/controller/controller.h"

#include "apps/controller_manager/nodes/ipam/address_plan.h"

namespace keelson::controller_manager::nodes {

// Gives each Node that has no spec.podCIDRs a free block of each IP family. It needs no right
// beyond the stock role system:controller:node-controller.
Controller ipam_controller(AddressPlan addresses);

}  // namespace keelson::controller_manager::nodes

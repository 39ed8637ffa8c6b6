#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager::nodes {

// Makes each ServiceCIDR Ready, and holds one that is deleted for as long as a Service's address
// depends on it. It needs no right beyond the stock role
// system:controller:service-cidrs-controller.
Controller service_cidr_controller();

}  // namespace keelson::controller_manager::nodes

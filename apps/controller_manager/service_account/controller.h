#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager {

// Gives a Namespace its ServiceAccount "default".
Result<Plan> reconcile_default_account(const Object& ns, View& view);

// It needs no right beyond the stock role system:controller:service-account-controller.
Controller service_account_controller();

}  // namespace keelson::controller_manager

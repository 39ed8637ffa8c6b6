#pragma once

#include "keelson/controller/controller.h"

namespace keelson::endpoints {

// Keeps the Endpoints of the Service with this key, and deletes generated ones once that Service is
// gone.
Result<Plan> reconcile_endpoints(const Key& key, View& view);

// Endpoints whose Service this controller has never seen are deleted only if they were created
// before `started`.
Controller endpoints_controller(Timestamp started);

}  // namespace keelson::endpoints

#pragma once

#include "keelson/controller/controller.h"

namespace keelson::endpoints {

// Keeps the Endpoints of the Service with this key, and deletes those it made once that is gone.
Result<Plan> reconcile_endpoints(const Key& key, View& view);

Controller endpoints_controller();

}  // namespace keelson::endpoints

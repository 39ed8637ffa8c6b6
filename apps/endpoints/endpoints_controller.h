#pragma once

#include "keelson/controller/controller.h"

namespace keelson::endpoints {

// Keeps the Endpoints of the Service with this key, and deletes those it made once that is gone.
Result<Plan> reconcile_endpoints(const Key& key, View& view);

// Of the Endpoints that never had a Service in its time, it deletes only those from before
// `started`.
Controller endpoints_controller(Timestamp started);

}  // namespace keelson::endpoints

#pragma once

#include "keelson/controller/controller.h"

#include "apps/endpoints/slices.h"

namespace keelson::endpoints {

// Copies the Endpoints that someone wrote for a Service without a selector into EndpointSlices.
Result<Plan> reconcile_mirror(const Key& key, View& view, const SliceSettings& settings);

Controller mirror_controller(const SliceSettings& settings);

}  // namespace keelson::endpoints

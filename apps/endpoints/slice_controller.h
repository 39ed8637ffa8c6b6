#pragma once

#include "keelson/controller/controller.h"

#include "apps/endpoints/slices.h"

namespace keelson::endpoints {

// Keeps the EndpointSlices of a Service. The garbage collector deletes them with it.
Result<Plan> reconcile_slices(const Object& cached, View& view, const SliceSettings& settings);

Controller slice_controller(const SliceSettings& settings);

}  // namespace keelson::endpoints

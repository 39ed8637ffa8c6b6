#pragma once

#include <cstddef>

#include "keelson/controller/controller.h"

namespace keelson::endpoints {

// Keeps the EndpointSlices of a Service. The garbage collector deletes them with it.
Result<Plan> reconcile_slices(const Object& cached, View& view, std::size_t endpoints_per_slice);

Controller slice_controller(std::size_t endpoints_per_slice);

}  // namespace keelson::endpoints

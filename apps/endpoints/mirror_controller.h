#pragma once

#include <cstddef>

#include "keelson/controller/controller.h"

namespace keelson::endpoints {

// Copies the Endpoints that someone wrote for a Service without a selector into EndpointSlices.
Result<Plan> reconcile_mirror(const Key& key, View& view, std::size_t endpoints_per_subset);

Controller mirror_controller(std::size_t endpoints_per_subset);

}  // namespace keelson::endpoints

#pragma once

#include "apps/proxy/fleet/view/fan_out.h"

namespace keelson::proxy::fleet {

// Lists the objects of the members that have contents: cluster by cluster, unless the search has an
// order. One loop.
Task<http::Response> merged_list(MergedRequest request, FanOut fan_out);

}  // namespace keelson::proxy::fleet

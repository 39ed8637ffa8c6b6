#pragma once

#include "apps/proxy/fleet/view/survey.h"

namespace keelson::proxy::fleet {

// The given shares' objects: cluster by cluster, unless the search has an order. One loop.
Task<http::Response> merged_list(Inquiry inquiry, Survey survey);

}  // namespace keelson::proxy::fleet

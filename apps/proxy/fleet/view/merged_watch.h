#pragma once

#include "apps/proxy/fleet/view/survey.h"

namespace keelson::proxy::fleet {

// The given shares' changes as one stream. Other members join it when they can: from their place in
// the request's version if it has one, else with an ADDED for each object. One loop.
Task<http::Response> merged_watch(std::shared_ptr<Seats> seats, Inquiry inquiry, Survey survey);

}  // namespace keelson::proxy::fleet

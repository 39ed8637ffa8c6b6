#pragma once

#include "apps/proxy/fleet/view/fan_out.h"

namespace keelson::proxy::fleet {

// The given shares' changes as one stream. Other members join it when they can: from their place in
// the request's version if it has one, else with an ADDED for each object. One loop.
Task<http::Response> merged_watch(std::shared_ptr<MemberClients> members, MergedRequest request,
                                  FanOut fan_out);

}  // namespace keelson::proxy::fleet

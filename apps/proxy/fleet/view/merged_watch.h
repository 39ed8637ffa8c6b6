#pragma once

#include "apps/proxy/fleet/view/fan_out.h"

namespace keelson::proxy::fleet {

// Merges the members' changes into one stream. A member that is unavailable joins when it can: from
// its place in the request's version if it has one, else with an ADDED for each object. One loop.
Task<http::Response> merged_watch(std::shared_ptr<MemberClients> members, MergedRequest request,
                                  FanOut fan_out);

}  // namespace keelson::proxy::fleet

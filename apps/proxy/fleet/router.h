#pragma once

#include <memory>

#include "apps/proxy/fleet/members/member_client.h"
#include "apps/proxy/fleet/paths.h"

namespace keelson::proxy::fleet {

// Whether route() must answer the call: one with a prefix, for /clusters, from the aggregator, or
// with a search term that nothing else would understand.
bool takes(const MemberClients& members, const Call& call);

// Answers such a call, and authorizes it if it has a prefix. One loop.
Task<http::Response> route(std::shared_ptr<MemberClients> members, std::shared_ptr<Upstream> home,
                           Call* call);

}  // namespace keelson::proxy::fleet

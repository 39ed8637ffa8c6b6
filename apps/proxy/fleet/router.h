#pragma once

#include <memory>
#include <string_view>

#include "apps/proxy/fleet/members/member_client.h"

namespace keelson::proxy::fleet {

// A Chain::PrefixLength for /clusters/NAME and Karmada's two paths.
std::size_t prefix_length(std::string_view target);

// Authorizes and answers a call that has such a prefix. One loop.
Task<http::Response> route(std::shared_ptr<MemberClients> members, std::shared_ptr<Upstream> home,
                           Call* call);

}  // namespace keelson::proxy::fleet

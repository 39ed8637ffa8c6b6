#pragma once

#include <memory>

#include "apps/proxy/serve/upstream.h"

// What the proxy serves behind karmada-search's APIService, beside the search and proxying paths:
// the group's discovery and its ResourceRegistries. One loop.
namespace keelson::proxy::fleet {

// Whether the home cluster's aggregator sent the call. Forwarding it would bring it back here.
bool is_for_search_api(const Call& call);

// The chain must have authorized the call.
Task<http::Response> serve_search_api(std::shared_ptr<Upstream> home, Call* call);

}  // namespace keelson::proxy::fleet

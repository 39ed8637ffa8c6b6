#pragma once

#include <string>
#include <string_view>

#include "keelson/server/chain.h"

// Changes to forwarded replies. One loop.
namespace keelson::proxy::fleet {

// Replaces each `from`, which must not be empty, as the body streams.
http::Body replacing(http::Body body, std::string from, std::string to);

// An API server's redirects, and the links in the pages of its `proxy` subresources, begin at its
// root. This puts the call's prefix before them, since they would otherwise lead to the home
// cluster. `server` is the URL at which the proxy reaches that server, if it is known.
void keep_prefix(http::Response& reply, const Call& call, std::string_view server = {});

}  // namespace keelson::proxy::fleet

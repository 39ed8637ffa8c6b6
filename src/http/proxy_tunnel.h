#pragma once

#include "keelson/http/url.h"

#include "src/http/channel.h"

// Asks the proxy at the other end of a channel to join it to a server.
namespace keelson::http {

Task<Result<>> tunnel_by_connect(Channel* channel, Url server, Headers headers);
// The proxy looks up the server's name.
Task<Result<>> tunnel_by_socks(Channel* channel, Url server, Url proxy);

}  // namespace keelson::http

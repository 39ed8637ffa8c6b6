#pragma once

#include <string_view>

#include "keelson/http/message.h"

namespace keelson::server {

// Empty when there is none.
std::string_view bearer_token_in(const http::Headers& headers);

// A browser can give a WebSocket no header, so it sends its token as a subprotocol. This takes that
// out, so that it goes only where the Authorization header does, which it fills if it has no token.
void move_websocket_token(http::Headers& headers);

}  // namespace keelson::server

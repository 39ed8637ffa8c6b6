#pragma once

#include <string_view>

#include "keelson/http/message.h"

namespace keelson::server {

// Empty when there is none.
std::string_view bearer_token_in(const http::Headers& headers);
// Whether it has two spaces after "Bearer", for which kube-apiserver ignores the token.
bool has_space_before_token(const http::Headers& headers);

// A browser cannot set a header on a WebSocket, so it sends its token as a subprotocol. This
// removes that subprotocol, so that the token is not forwarded by accident, and puts the token in
// the Authorization header unless that already has one.
void move_websocket_token(http::Headers& headers);

}  // namespace keelson::server

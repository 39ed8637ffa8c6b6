#pragma once

#include <string>
#include <string_view>

#include "keelson/base/result.h"

// Base64 with the URL alphabet and no padding, which Kubernetes uses for continue tokens and for
// bearer tokens in WebSocket subprotocols. Any thread.
namespace keelson {

std::string encode_base64url(std::string_view bytes);
// Refuses padding and the standard alphabet's "+" and "/", as the API server does.
Result<std::string> decode_base64url(std::string_view text);

}  // namespace keelson

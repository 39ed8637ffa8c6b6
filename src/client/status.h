#pragma once

#include <cstdint>
#include <string_view>

#include "keelson/base/result.h"
#include "keelson/http/message.h"
#include "keelson/value/value.h"

// The server's refusals, as Errors.
namespace keelson::detail {

// Whether the server's message may go into an Error as it is, or only without the values in it.
enum class Wording : std::uint8_t { whole, without_values };

// The answer to a write of a Secret or a token may quote it, even a part that was not sent.
Wording wording_for(const http::Request& request);

Error status_error(int code, const Value& status, Wording wording);
// A body that is not a Status is never quoted: a gateway's page may repeat the request's headers.
Error refusal(int code, std::string_view body, Wording wording);

}  // namespace keelson::detail

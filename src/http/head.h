#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "keelson/http/message.h"

namespace keelson::http {

// All that comes before the body of a request or a response, in either version of HTTP.
struct Head {
  std::string method;
  std::string target;
  int status = 0;
  Headers headers;
  // The length of the body, when it is known.
  std::optional<std::size_t> length;
};

inline constexpr std::size_t kMaxResponseHeadBytes = 1U << 20U;

// Whether the text has no space and no control character.
bool is_one_word(std::string_view text);
// A path from the root, which is the only kind of target that is sent or served.
bool is_valid_target(std::string_view target);

// These refuse whatever could end a header line early, or be read differently by the receiver.
// Errors never quote a value, which may be a credential.
Result<> check_headers(const Headers& headers);
Result<> check_request(const Request& request);

// Whether the header describes one connection or its framing. Such a header is never copied from a
// message.
bool is_connection_field(std::string_view name);

// What a request's content-length must say, if it needs one.
std::optional<std::size_t> length_to_declare(const Request& request);

// These append lines of an HTTP/1.1 head. The second leaves out the connection's own headers.
void append_field(std::string& out, std::string_view name, std::string_view value);
void append_fields(std::string& out, const Headers& headers);

}  // namespace keelson::http

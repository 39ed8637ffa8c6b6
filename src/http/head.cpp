#include "src/http/head.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"

namespace keelson::http {
namespace {

bool is_control(char letter) { return static_cast<unsigned char>(letter) < ' ' || letter == 0x7F; }

bool is_token(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || std::string_view("-!#$%&'*+.^_`|~").contains(letter);
  });
}

}  // namespace

bool is_one_word(std::string_view text) {
  return std::ranges::none_of(text,
                              [](char letter) { return letter == ' ' || is_control(letter); });
}

bool is_valid_target(std::string_view target) {
  return target.starts_with('/') && is_one_word(target);
}

Result<> check_headers(const Headers& headers) {
  for (const auto& [name, value] : headers.fields()) {
    if (!is_token(name)) return fail("{} cannot be the name of a header", quote(name));
    if (std::ranges::any_of(value, [](char c) { return is_control(c) && c != '\t'; })) {
      return fail("the header {} has a line break or a control character", name);
    }
    // A receiver would trim it, and so take the user " admin" for "admin".
    if (trim(value).size() != value.size()) {
      return fail("the header {} begins or ends with a space", name);
    }
  }
  return {};
}

Result<> check_request(const Request& request) {
  if (!is_token(request.method) || request.method == "CONNECT") {
    return fail("{} cannot be a request's method", quote(request.method));
  }
  if (!is_valid_target(request.target)) {
    return fail("a request's path must begin with a slash and be escaped");
  }
  return check_headers(request.headers);
}

bool is_connection_field(std::string_view name) {
  constexpr std::array<std::string_view, 9> kNames = {"connection", "content-length",    "host",
                                                      "keep-alive", "proxy-connection",  "te",
                                                      "trailer",    "transfer-encoding", "upgrade"};
  return std::ranges::find(kNames, name) != kNames.end();
}

std::optional<std::size_t> length_to_declare(const Request& request) {
  const std::string& method = request.method;
  if (request.body.empty() && method != "POST" && method != "PUT" && method != "PATCH") {
    return std::nullopt;
  }
  return request.body.size();
}

void append_field(std::string& out, std::string_view name, std::string_view value) {
  out.append(name).append(": ").append(value).append("\r\n");
}

void append_fields(std::string& out, const Headers& headers) {
  for (const auto& [name, value] : headers.fields()) {
    if (!is_connection_field(name)) append_field(out, name, value);
  }
}

}  // namespace keelson::http

#include "src/server/chain/bearer_token.h"

#include "keelson/base/base64url.h"
#include "keelson/base/text.h"

namespace keelson::server {
namespace {

constexpr std::string_view kProtocolHeader = "sec-websocket-protocol";
constexpr std::string_view kTokenProtocol = "base64url.bearer.authorization.k8s.io.";

// Text that does not decode is passed on whole, so that authentication refuses it and the request
// does not become anonymous.
std::string token_of_protocol(std::string_view protocol) {
  return decode_base64url(protocol.substr(kTokenProtocol.size())).value_or(std::string(protocol));
}

}  // namespace

std::string_view bearer_token_in(const http::Headers& headers) {
  const std::vector<std::string_view> words = split(trim(headers.get("authorization")), ' ');
  return words.size() >= 2 && equal_ignoring_case(words[0], "bearer") ? words[1]
                                                                      : std::string_view();
}

void move_websocket_token(http::Headers& headers) {
  std::optional<std::string> token;
  std::string others;
  for (const std::string_view protocols : headers.all(kProtocolHeader)) {
    for (const std::string_view protocol : split(protocols, ',')) {
      if (trim(protocol).starts_with(kTokenProtocol)) {
        token = token_of_protocol(trim(protocol));
      } else if (!trim(protocol).empty()) {
        others.append(others.empty() ? "" : ", ").append(trim(protocol));
      }
    }
  }
  if (!token) return;
  headers.remove(kProtocolHeader);
  if (!others.empty()) headers.add(kProtocolHeader, others);
  if (equal_ignoring_case(headers.get("upgrade"), "websocket") &&
      bearer_token_in(headers).empty()) {
    headers.set("authorization", "Bearer " + *token);
  }
}

}  // namespace keelson::server

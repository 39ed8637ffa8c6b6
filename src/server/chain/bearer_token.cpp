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

bool has_space_before_token(const http::Headers& headers) {
  return to_lower(trim(headers.get("authorization")).substr(0, 8)) == "bearer  ";
}

void move_websocket_token(http::Headers& headers) {
  std::vector<std::string> tokens;
  std::string others;
  for (const std::string_view protocols : headers.all(kProtocolHeader)) {
    for (const std::string_view protocol : split(protocols, ',')) {
      if (trim(protocol).starts_with(kTokenProtocol)) {
        tokens.push_back(token_of_protocol(trim(protocol)));
      } else if (!trim(protocol).empty()) {
        others.append(others.empty() ? "" : ", ").append(trim(protocol));
      }
    }
  }
  if (tokens.empty()) return;
  headers.remove(kProtocolHeader);
  if (!others.empty()) headers.add(kProtocolHeader, others);
  if (equal_ignoring_case(headers.get("upgrade"), "websocket") &&
      bearer_token_in(headers).empty()) {
    // kube-apiserver refuses several tokens, and one that comes with no other subprotocol.
    const bool is_usable = tokens.size() == 1 && !others.empty();
    headers.set("authorization",
                fmt::format("Bearer {}", is_usable ? tokens.front() : kTokenProtocol));
  }
}

}  // namespace keelson::server

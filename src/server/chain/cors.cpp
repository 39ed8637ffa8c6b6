#include "src/server/chain/cors.h"

#include <re2/re2.h>

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::server {

Result<Cors> Cors::compile(const std::vector<std::string>& patterns) {
  Cors cors;
  for (const std::string& pattern : patterns) {
    auto origin = std::make_shared<const RE2>(pattern, RE2::Quiet);
    if (!origin->ok())
      return fail("--cors-allowed-origins {}: {}", quote(pattern), origin->error());
    // A pattern must be anchored at both ends. Otherwise "example.com" would admit
    // example.com.attacker.net.
    const bool is_pinned = (pattern.contains('^') || pattern.contains("//")) &&
                           (pattern.contains('$') || pattern.contains(':'));
    if (!is_pinned) {
      return fail(
          R"(--cors-allowed-origins {} must pin the host's start, by "^" or "//", and its end, by "$" or ":")",
          quote(pattern));
    }
    cors.origins_.push_back(std::move(origin));
  }
  return cors;
}

bool Cors::allows(std::string_view origin) const {
  return !origin.empty() && std::ranges::any_of(origins_, [&](const auto& pattern) {
    return RE2::PartialMatch({origin.data(), origin.size()}, *pattern);
  });
}

void Cors::add_headers(http::Headers& reply, std::string_view origin) {
  reply.set("access-control-allow-origin", origin);
  reply.set("access-control-allow-methods", "POST, GET, OPTIONS, PUT, DELETE, PATCH");
  reply.set("access-control-allow-headers",
            "Content-Type, Content-Length, Accept-Encoding, X-CSRF-Token, Authorization, "
            "X-Requested-With, If-Modified-Since");
  reply.set("access-control-expose-headers", "Date");
  reply.set("access-control-allow-credentials", "true");
}

}  // namespace keelson::server

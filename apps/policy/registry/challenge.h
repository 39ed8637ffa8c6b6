#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "keelson/http/message.h"

// The two headers of a registry that have a grammar. Any thread.
namespace keelson::policy::registry {

// How a registry asks for a login.
struct Challenge {
  enum class Scheme : std::uint8_t { basic, bearer };

  Scheme scheme = Scheme::basic;
  // For Bearer, the URL of the token service, and the name by which that knows the registry.
  std::string realm;
  std::string service;
};

// From WWW-Authenticate. Bearer is preferred, and other schemes than these two are passed over.
std::optional<Challenge> find_challenge(const http::Headers& headers);

// The target of the Link to the next page, as it was written, or "".
std::string next_link(const http::Headers& headers);

}  // namespace keelson::policy::registry

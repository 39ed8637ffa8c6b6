#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "keelson/base/result.h"

// Any thread. Errors never quote a URL's user or password.
namespace keelson::http {

struct Url {
  static Result<Url> parse(std::string_view text);

  std::string scheme;
  std::string user;
  std::string password;
  // An IPv6 address has no brackets here.
  std::string host;
  // The scheme's default port when the URL has none.
  std::uint16_t port = 0;
  // The path and query, still escaped; it may be empty.
  std::string target;
};

// Percent-encodes all but letters, digits and "-._~", so that text stays one segment or value.
std::string escape(std::string_view text);

// A request's path and query, decoded.
struct Target {
  static Result<Target> parse(std::string_view text);

  // The first value of that name, or "".
  std::string_view parameter(std::string_view name) const;

  std::string path;
  std::vector<std::pair<std::string, std::string>> parameters;
};

}  // namespace keelson::http

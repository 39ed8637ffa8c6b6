#pragma once

#include <string_view>

namespace keelson::policy {

// Kyverno's wildcards: `*` is any run of characters and `?` is exactly one. Nothing escapes them.
bool wildcard_match(std::string_view pattern, std::string_view text);

inline bool has_wildcard(std::string_view pattern) {
  return pattern.find_first_of("*?") != std::string_view::npos;
}

}  // namespace keelson::policy

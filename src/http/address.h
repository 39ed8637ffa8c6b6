#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "keelson/base/result.h"

namespace keelson::http {

struct HostAndPort {
  // Without brackets; it may be empty.
  std::string host;
  std::optional<std::uint16_t> port;
};

// Reads "host", "host:port", "[::1]" or "[::1]:port".
Result<HostAndPort> split_address(std::string_view text);
std::string join_address(std::string_view host, std::optional<std::uint16_t> port);

// The 4 or 16 bytes of an IP address; nothing for a name.
std::optional<std::string> ip_bytes(const std::string& host);

}  // namespace keelson::http

#include "src/http/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace keelson::http {
namespace {

bool fits_host(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         std::string_view("-._~").contains(letter);
}

}  // namespace

Result<HostAndPort> split_address(std::string_view text) {
  HostAndPort address;
  if (text.starts_with('[')) {
    const std::size_t end = text.find(']');
    if (end == std::string_view::npos) return fail("the host lacks its closing bracket");
    address.host = text.substr(1, end - 1);
    text.remove_prefix(end + 1);
    if (!address.host.contains(':') || !ip_bytes(address.host)) {
      return fail("the host in brackets is not an IPv6 address");
    }
  } else {
    address.host = text.substr(0, text.find(':'));
    text.remove_prefix(address.host.size());
    if (!std::ranges::all_of(address.host, fits_host)) {
      return fail("the host has a character that no name may have");
    }
  }
  if (text.empty() || text == ":") return address;
  std::uint16_t port = 0;
  const auto [end, problem] = std::from_chars(text.begin() + 1, text.end(), port);
  if (!text.starts_with(':') || problem != std::errc() || end != text.end()) {
    return fail("the port is not a number up to 65535");
  }
  address.port = port;
  return address;
}

std::string join_address(std::string_view host, std::optional<std::uint16_t> port) {
  std::string text = host.contains(':') ? fmt::format("[{}]", host) : std::string(host);
  if (port) text += fmt::format(":{}", *port);
  return text;
}

std::optional<std::string> ip_bytes(const std::string& host) {
  if (host.contains('\0')) return std::nullopt;
  std::array<char, sizeof(in6_addr)> bytes{};
  if (inet_pton(AF_INET, host.c_str(), bytes.data()) == 1) {
    return std::string(bytes.data(), sizeof(in_addr));
  }
  if (inet_pton(AF_INET6, host.c_str(), bytes.data()) == 1) {
    return std::string(bytes.data(), bytes.size());
  }
  return std::nullopt;
}

}  // namespace keelson::http

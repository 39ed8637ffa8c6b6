#include <arpa/inet.h>

#include <algorithm>

#include "keelson/expr/formats.h"

namespace keelson::expr {

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  IpAddress address{.is_v6 = text.contains(':')};
  if (text.size() >= INET6_ADDRSTRLEN || text.contains('\0')) return std::nullopt;
  const int family = address.is_v6 ? AF_INET6 : AF_INET;
  if (inet_pton(family, std::string(text).c_str(), address.bytes.data()) != 1) return std::nullopt;
  return address;
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  inet_ntop(is_v6 ? AF_INET6 : AF_INET, bytes.data(), buffer.data(), buffer.size());
  const std::string_view written = buffer.data();
  // The C library still writes ::102:304 in the obsolete form ::1.2.3.4.
  if (!unmapped().is_v6 || !written.contains('.')) return std::string(written);
  return fmt::format("::{:x}:{:x}", (bytes[12] * 256) + bytes[13], (bytes[14] * 256) + bytes[15]);
}

IpAddress IpAddress::masked(int length) const {
  IpAddress result = *this;
  for (std::uint8_t& byte : result.bytes) {
    byte &= static_cast<std::uint8_t>(0xFF00U >> static_cast<unsigned>(std::clamp(length, 0, 8)));
    length -= 8;
  }
  return result;
}

IpAddress IpAddress::unmapped() const {
  constexpr IpAddress kMapped{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF}, true};
  return masked(96) == kMapped ? IpAddress{{bytes[12], bytes[13], bytes[14], bytes[15]}} : *this;
}

bool IpAddress::is_loopback() const {
  return is_v6 ? masked(127).bytes == IpAddress{}.bytes && bytes[15] == 1 : bytes[0] == 127;
}

bool IpAddress::is_private() const {
  if (is_v6) return masked(7).bytes[0] == 0xFC;
  return bytes[0] == 10 || masked(12) == IpAddress{{172, 16}} ||
         masked(16) == IpAddress{{192, 168}};
}

}  // namespace keelson::expr

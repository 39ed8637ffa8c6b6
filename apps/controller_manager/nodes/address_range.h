#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "keelson/base/result.h"

namespace keelson::controller_manager::nodes {

// An IPv4 or IPv6 address as a number.
using Address = __uint128_t;

// The addresses that a CIDR names. A plain value.
struct AddressRange {
  // It takes what the API server does: bits after the prefix, leading zeros in IPv4, and IPv4
  // written as IPv6.
  static Result<AddressRange> parse(std::string_view text);
  // The range of one address, which is written without a prefix length.
  static std::optional<AddressRange> of_address(std::string_view text);

  int bits() const { return is_v6 ? 128 : 32; }
  Address last() const;
  bool overlaps(const AddressRange& other) const {
    return is_v6 == other.is_v6 && first <= other.last() && other.first <= last();
  }
  std::string text() const;

  Address first = 0;
  int length = 0;
  bool is_v6 = false;
};

}  // namespace keelson::controller_manager::nodes

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "keelson/base/result.h"

namespace keelson::endpoints {

enum class Family : std::uint8_t { ipv4, ipv6 };

// "IPv4" or "IPv6", as in a Service's ipFamilies and a slice's addressType.
std::string_view family_name(Family family);

// Of the text that canonical_address() gives.
Family family_of(std::string_view address);

// Reads an IP address as leniently as the API server does (leading zeros are decimal, and an
// IPv4-mapped address is IPv4) and gives its one proper spelling. It refuses the ranges that the
// server allows in a Pod but not in an endpoint, where one would fail the write for all the others.
Result<std::string> canonical_address(std::string_view text);

}  // namespace keelson::endpoints

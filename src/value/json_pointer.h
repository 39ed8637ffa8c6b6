#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace keelson {

// An array index as RFC 6901 writes it: no sign and no leading zero.
std::optional<std::size_t> parse_pointer_index(std::string_view token);

}  // namespace keelson

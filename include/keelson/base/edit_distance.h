#pragma once

#include <cstddef>
#include <string_view>

namespace keelson {

// How many bytes must be added, removed or replaced to turn one text into the other. It is for
// suggesting a name, and costs the product of the lengths.
std::size_t edit_distance(std::string_view from, std::string_view to);

}  // namespace keelson

#pragma once

#include <cstdint>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::controller_manager {

enum class Rounding : std::uint8_t { down, up };

// How many Pods a field such as maxSurge stands for: a number, or a percentage of `total`, as in
// "25%". A missing field is 0.
Result<std::int64_t> pods_in(const Value& amount, std::int64_t total, Rounding rounding);

}  // namespace keelson::controller_manager

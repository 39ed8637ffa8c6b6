#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "keelson/base/time.h"

namespace keelson::controller_manager {

// The time in a field of an object. Nothing when it is missing or malformed.
inline std::optional<Timestamp> time_in(std::string_view field) {
  if (field.empty()) return std::nullopt;
  const Result<Timestamp> time = parse_timestamp(field);
  return time ? std::optional(*time) : std::nullopt;
}

// A field may hold any number of seconds, so the result is kept between 1970 and 2255. Subtracting
// the present from it then cannot overflow.
inline Timestamp seconds_after(Timestamp time, std::int64_t seconds) {
  constexpr std::int64_t kLatest = 9'000'000'000;
  const std::int64_t from = time.time_since_epoch() / 1s;
  const std::int64_t to = from + std::clamp(seconds, -kLatest, kLatest);
  return Timestamp(std::chrono::seconds(std::clamp<std::int64_t>(to, 0, kLatest))) +
         time.time_since_epoch() % 1s;
}

}  // namespace keelson::controller_manager

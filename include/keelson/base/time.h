#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "keelson/base/result.h"

namespace keelson {

using Duration = std::chrono::nanoseconds;
// Monotonic: for deadlines.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
// The wall clock: for what people and other programs read.
using Timestamp = std::chrono::time_point<std::chrono::system_clock, Duration>;

// NOLINTNEXTLINE(google-build-using-namespace): 30s should read as 30s throughout keelson.
using namespace std::chrono_literals;

// Go's syntax, such as "1h30m", "-1.5s" or "0".
Result<Duration> parse_duration(std::string_view text);
// As Go prints it, such as "1h30m0s".
std::string format_duration(Duration duration);

// RFC 3339 with any offset and fraction, for the years 1678 to 2261.
Result<Timestamp> parse_timestamp(std::string_view text);
// RFC 3339 in UTC with 0 to 9 digits of fraction; Kubernetes' MicroTime has 6.
std::string format_timestamp(Timestamp time, int fraction_digits = 0);

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace keelson

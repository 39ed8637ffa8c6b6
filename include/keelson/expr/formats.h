#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"

// Times, versions, addresses and URLs, read as Go reads them. Plain values: any thread.
namespace keelson::expr {

struct CivilTime {
  std::int64_t year;
  // The month, the day and the day of the year count from 1; Sunday is weekday 0.
  int month, day, hour, minute, second, weekday, year_day;
};

// A time of any year, with the offset from UTC that it was written in.
struct Moment {
  static constexpr std::string_view kRfc3339 = "2006-01-02T15:04:05Z07:00";
  // 0001-01-01T00:00:00Z and 9999-12-31T23:59:59Z.
  static constexpr std::int64_t kFirstSecond = -62'135'596'800, kLastSecond = 253'402'300'799;

  // Since 1970.
  std::int64_t seconds = 0;
  std::int32_t nanoseconds = 0;
  std::int32_t offset_seconds = 0;

  // `layout` shows how Go's reference time would be written.
  static Result<Moment> parse(std::string_view text, std::string_view layout = kRfc3339);
  static Moment now();

  // RFC 3339.
  std::string text(bool with_fraction = false) const;
  CivilTime civil() const;
  [[nodiscard]] Moment plus(std::int64_t nanoseconds_later) const;
  // In nanoseconds; nothing past 292 years.
  std::optional<std::int64_t> since(const Moment& earlier) const;
  bool before(const Moment& other) const {
    return seconds != other.seconds ? seconds < other.seconds : nanoseconds < other.nanoseconds;
  }
};

// Semantic Versioning 2.0.
struct Version {
  // Major, minor and patch.
  std::array<std::uint64_t, 3> numbers{};
  std::vector<std::string> prerelease;

  static Result<Version> parse(std::string_view text);
  std::strong_ordering compare(const Version& other) const;
  bool operator==(const Version&) const = default;
};

struct IpAddress {
  // IPv4 uses the first four.
  std::array<std::uint8_t, 16> bytes{};
  bool is_v6 = false;

  // Without zones, and without leading zeros in IPv4.
  static std::optional<IpAddress> parse(std::string_view text);

  // The form of RFC 5952.
  std::string text() const;
  int bits() const { return is_v6 ? 128 : 32; }
  // With all but the first `length` bits cleared.
  [[nodiscard]] IpAddress masked(int length) const;
  // ::ffff:1.2.3.4 becomes 1.2.3.4.
  [[nodiscard]] IpAddress unmapped() const;
  bool is_loopback() const;
  bool is_private() const;
  bool operator==(const IpAddress&) const = default;
};

struct Url {
  std::string scheme;
  // What follows the scheme when no "/" does.
  std::string opaque;
  // With its port.
  std::string host;
  std::string path;
  std::string escaped_path;
  std::string query;
  std::string fragment;

  static Result<Url> parse(std::string_view text);
  // An absolute URL or path, in which "#" is an ordinary character.
  static Result<Url> parse_request(std::string_view text);
  // Nothing when a "%" is not followed by two hexadecimal digits.
  static std::optional<std::string> unescape(std::string_view text);

  // Without port and brackets.
  std::string_view hostname() const;
  std::string_view port() const;
  bool operator==(const Url&) const = default;
};

// The decimal places that Kubernetes keeps for a valid quantity with this spelling: -3 for "5k".
int quantity_decimal_places(std::string_view text);

}  // namespace keelson::expr

#include "keelson/base/time.h"

#include <gtest/gtest.h>

#include "keelson/base/backoff.h"

namespace keelson {

TEST(Duration, ReadsAndPrintsAsGoDoes) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"1h30m", "1h30m0s"}, {"-1.5s", "-1.5s"},
      {"0", "0s"},          {".5m", "30s"},
      {"1500us", "1.5ms"},  {"100ns", "100ns"},
      {"10s", "10s"},       {"-9223372036854775808ns", "-2562047h47m16.854775808s"}};
  for (const auto& [text, printed] : cases) {
    EXPECT_EQ(format_duration(parse_duration(text).value()), printed);
  }
  for (const char* bad : {"", "5", "1d", ".s", "-", "1h 2m", "9223372036854775808ns"}) {
    EXPECT_FALSE(parse_duration(bad)) << bad;
  }
}

TEST(Timestamp, ReadsOffsetsAndFractions) {
  const Timestamp time = parse_timestamp("2024-02-29T01:02:03.456789+02:00").value();
  EXPECT_EQ(format_timestamp(time), "2024-02-28T23:02:03Z");
  EXPECT_EQ(format_timestamp(time, 6), "2024-02-28T23:02:03.456789Z");
  for (const char* bad : {"", "2023-02-29T00:00:00Z", "2024-01-01T24:00:00Z", "2024-01-01T00:00:00",
                          "9999-01-01T00:00:00Z", "2024-01-01T00:00:00.Z"}) {
    EXPECT_FALSE(parse_timestamp(bad)) << bad;
  }
}

TEST(Backoff, DoublesToItsLimitAndResets) {
  Backoff backoff({.first = 1s, .longest = 3s, .jitter = 0});
  EXPECT_EQ(backoff.next(), 1s);
  EXPECT_EQ(backoff.next(), 2s);
  EXPECT_EQ(backoff.next(), 3s);
  backoff.reset();
  EXPECT_EQ(backoff.next(), 1s);
}

}  // namespace keelson

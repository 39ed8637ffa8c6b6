#include "keelson/base/schedule.h"

#include <gtest/gtest.h>

namespace keelson {
namespace {

// The next three times, as the zone's clocks show them.
std::string runs_after(std::string_view text, std::string_view zone_name, std::string_view start) {
  const TimeZone zone = TimeZone::load(zone_name).value();
  const Result<Schedule> schedule = Schedule::parse_for_cron_job(text, zone);
  if (!schedule) return schedule.error().message();
  std::string runs;
  std::optional<Timestamp> time = parse_timestamp(start).value();
  for (int count = 0; count < 3 && (time = schedule->next_after(*time)); ++count) {
    runs += (count > 0 ? " " : "") + zone.format(*time).substr(5);
  }
  return runs;
}

TEST(Schedule, FindsTheNextTime) {
  // A Friday.
  const Timestamp now = parse_timestamp("2025-01-31T10:15:00Z").value();
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"* * * * *", "2025-01-31T10:16:00Z"},      {"*/20 * * * *", "2025-01-31T10:20:00Z"},
      {"5/4 9-17 * * *", "2025-01-31T10:17:00Z"}, {"15 10 * * *", "2025-02-01T10:15:00Z"},
      {"0 0 30,31 * ?", "2025-03-30T00:00:00Z"},  {"0  0 * * MON-thu", "2025-02-03T00:00:00Z"},
      {"0 0 20 * 0", "2025-02-02T00:00:00Z"},     {"0 0 29 feb *", "2028-02-29T00:00:00Z"},
      {"@yearly", "2026-01-01T00:00:00Z"},        {"0 0 30 2 *", "never"},
  };
  for (const auto& [text, wanted] : cases) {
    const std::optional<Timestamp> next = Schedule::parse(text).value().next_after(now);
    EXPECT_EQ(next ? format_timestamp(*next) : "never", wanted) << text;
  }
  for (const std::string_view bad : {"", "* * * *", "* * * * * *", "60 * * * *", "*/0 * * * *",
                                     "5-1 * * * *", "1, * * * *", "* * 0 * *", "@every 1h"}) {
    EXPECT_FALSE(Schedule::parse(bad)) << bad;
  }
}

TEST(Schedule, FollowsTheClocksOfItsZone) {
  EXPECT_EQ(runs_after("30 2 * * *", "Europe/Paris", "2025-03-29T00:00:00Z"),
            "03-29T02:30:00+01:00 03-31T02:30:00+02:00 04-01T02:30:00+02:00");
  EXPECT_EQ(runs_after("30 2 * * *", "Europe/Paris", "2025-10-26T00:00:00Z"),
            "10-26T02:30:00+02:00 10-26T02:30:00+01:00 10-27T02:30:00+01:00");
  EXPECT_EQ(runs_after("0 0 * * mon", "Europe/Paris", "2025-03-29T12:00:00Z"),
            "03-31T00:00:00+02:00 04-07T00:00:00+02:00 04-14T00:00:00+02:00");
  EXPECT_EQ(runs_after("@hourly", "Asia/Kathmandu", "2025-01-01T00:00:00Z"),
            "01-01T06:00:00+05:45 01-01T07:00:00+05:45 01-01T08:00:00+05:45");
  for (const std::string_view bad : {"Mars/Olympus", "../../../etc/passwd", "/etc/localtime"}) {
    EXPECT_FALSE(TimeZone::load(bad)) << bad;
  }
}

TEST(Schedule, TakesAllThatACronJobMayHave) {
  const auto runs = [](std::string_view text) {
    return runs_after(text, "", "2025-01-01T00:00:10Z");
  };
  EXPECT_EQ(runs("@every 90s"), "01-01T00:01:40Z 01-01T00:03:10Z 01-01T00:04:40Z");
  EXPECT_EQ(runs("CRON_TZ=Asia/Tokyo 0,\t0 * * *"),
            "01-01T15:00:00Z 01-02T15:00:00Z 01-03T15:00:00Z");
  EXPECT_EQ(runs("0 0 */1 * sun"), "01-05T00:00:00Z 01-12T00:00:00Z 01-19T00:00:00Z");
  EXPECT_EQ(runs("0 0 */2 * sat"), "01-03T00:00:00Z 01-04T00:00:00Z 01-05T00:00:00Z");
  EXPECT_EQ(runs("0\u00a0*-5/8\u2009* * ?-1\n"), "01-01T08:00:00Z 01-01T16:00:00Z 01-02T00:00:00Z");
  EXPECT_EQ(runs(", * * * *"), "");
  EXPECT_EQ(runs("@every 2400000h"), "");
  EXPECT_EQ(runs("TZ=Nowhere"), R"(unknown time zone "Nowhere")");
}

TEST(Schedule, FindsTheLastTimeInARangeAsStepsWould) {
  const Timestamp after = parse_timestamp("2025-10-20T10:15:07Z").value();
  for (const std::string_view text : {"*/20 2 * * *", "0 6-16/4 * * 1-5", "@every 7h", "@yearly"}) {
    const Schedule schedule =
        Schedule::parse_for_cron_job(text, TimeZone::load("Europe/Paris").value()).value();
    std::optional<Timestamp> last;
    for (Timestamp until = after - 7s; until < after + 200h; until += 95min) {
      while (schedule.next_after(last.value_or(after)) <= until)
        last = schedule.next_after(last.value_or(after));
      ASSERT_EQ(schedule.last_between(after, until), last) << text << format_timestamp(until);
    }
  }
}

}  // namespace
}  // namespace keelson

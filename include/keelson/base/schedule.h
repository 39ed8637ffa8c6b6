#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "keelson/base/result.h"
#include "keelson/base/time.h"
#include "keelson/base/time_zone.h"

namespace keelson {

// A cron schedule. A plain value.
//
// It follows its zone's clocks: a time that they skip in spring is not due, and one that they show
// twice in autumn is due twice.
class Schedule {
 public:
  // Five fields, or a name such as "@daily", in UTC.
  static Result<Schedule> parse(std::string_view text);
  // All that the API server takes for a CronJob. That is also "@every 90s", empty items in a list,
  // and a prefix such as "TZ=Europe/Paris" or "CRON_TZ=Europe/Paris", which overrides `zone`.
  static Result<Schedule> parse_for_cron_job(std::string_view text, TimeZone zone);

  // Nothing for a day that never comes, such as 30 February.
  std::optional<Timestamp> next_after(Timestamp time) const;
  // The last time that next_after() would reach from `after` without passing `until`. Its cost
  // does not grow with the number of times in between.
  std::optional<Timestamp> last_between(Timestamp after, Timestamp until) const;

 private:
  static Result<Schedule> parse_fields(std::string_view text, bool for_cron_job);

  // Sets of minutes, hours, days of the month, months and days of the week.
  std::array<std::uint64_t, 5> fields_{};
  // As in cron, when both the day of the month and the day of the week are restricted, either may
  // match.
  bool takes_either_day_ = false;
  // For "@every", in place of the fields.
  std::chrono::seconds period_{};
  TimeZone zone_;
};

}  // namespace keelson

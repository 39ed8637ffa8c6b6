#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "keelson/base/result.h"
#include "keelson/base/time.h"

namespace keelson::policy {

// A cron schedule, in UTC. A plain value.
class Schedule {
 public:
  // Five fields, or a name such as "@daily".
  static Result<Schedule> parse(std::string_view text);

  // Nothing for a day that never comes, such as 30 February.
  std::optional<Timestamp> next_after(Timestamp time) const;

 private:
  // Sets of minutes, hours, days of the month, months and days of the week.
  std::array<std::uint64_t, 5> fields_{};
  // As in cron, when both the day of the month and the day of the week are restricted, either may
  // match.
  bool takes_either_day_ = false;
};

}  // namespace keelson::policy

#include "apps/policy/engine/cel/schedule.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::policy {
namespace {

struct CronField {
  std::string_view what;
  std::int64_t first;
  std::int64_t last;
  std::string_view names = {};

  std::optional<std::int64_t> number(std::string_view text) const {
    const std::vector<std::string_view> words = split(names, ' ');
    const auto word = std::ranges::find(words, to_lower(text));
    if (word != words.end() && !text.empty()) return first + (word - words.begin());
    const std::optional<std::int64_t> given = parse_integer(text);
    return given && *given >= first && *given <= last ? given : std::nullopt;
  }

  // "*", "3" or "1-5", perhaps with a step as in "*/15".
  std::optional<std::uint64_t> range(std::string_view text) const {
    const std::vector<std::string_view> parts = split(text, '/');
    const std::vector<std::string_view> ends = split(parts[0], '-');
    const bool all = parts[0] == "*" || parts[0] == "?";
    const auto step = parts.size() > 1 ? parse_integer(parts[1]) : 1;
    const auto from = all ? first : number(ends.front());
    const auto to = all || (parts.size() > 1 && ends.size() == 1) ? last : number(ends.back());
    if (parts.size() > 2 || ends.size() > 2 || !step || !from || !to || *step < 1 || *from > *to) {
      return std::nullopt;
    }
    std::uint64_t set = 0;
    for (std::int64_t i = *from; i <= *to; i += std::min(*step, last + 1)) {
      set |= 1ULL << static_cast<unsigned>(i);
    }
    return set;
  }
};

constexpr std::array<CronField, 5> kCronFields = {{
    {"minute", 0, 59},
    {"hour", 0, 23},
    {"day of the month", 1, 31},
    {"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"},
    {"day of the week", 0, 6, "sun mon tue wed thu fri sat"},
}};

constexpr auto kNamedSchedules = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
    {"@monthly", "0 0 1 * *"},
    {"@weekly", "0 0 * * 0"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@hourly", "0 * * * *"},
});

}  // namespace

Result<Schedule> Schedule::parse(std::string_view text) {
  for (const auto& [name, meaning] : kNamedSchedules) {
    if (trim(text) == name) return parse(meaning);
  }
  std::vector<std::string_view> words = split(trim(text), ' ');
  std::erase(words, "");
  if (words.size() != kCronFields.size()) {
    return fail("{} is not a cron schedule of five fields", quote(text));
  }
  Schedule schedule;
  for (std::size_t i = 0; i < words.size(); ++i) {
    for (const std::string_view range : split(words[i], ',')) {
      const std::optional<std::uint64_t> set = kCronFields.at(i).range(range);
      if (!set) return fail("{} is not a {}", quote(range), kCronFields.at(i).what);
      schedule.fields_.at(i) |= *set;
    }
  }
  const auto restricts = [](std::string_view word) { return word != "*" && word != "?"; };
  schedule.takes_either_day_ = restricts(words[2]) && restricts(words[4]);
  return schedule;
}

std::optional<Timestamp> Schedule::next_after(Timestamp time) const {
  namespace chrono = std::chrono;
  // Leap days can be eight years apart.
  constexpr chrono::days kHorizon{8 * 366};
  const auto has = [&](std::size_t field, unsigned number) {
    return ((fields_.at(field) >> number) & 1U) != 0;
  };
  const chrono::sys_days today = chrono::floor<chrono::days>(time);
  for (chrono::sys_days day = today; day <= today + kHorizon; day += chrono::days(1)) {
    const chrono::year_month_day date(day);
    const bool by_date = has(2, static_cast<unsigned>(date.day()));
    const bool by_weekday = has(4, chrono::weekday(day).c_encoding());
    const bool due = takes_either_day_ ? by_date || by_weekday : by_date && by_weekday;
    if (!due || !has(3, static_cast<unsigned>(date.month()))) continue;
    for (unsigned minute = 0; minute < 24 * 60; ++minute) {
      const Timestamp candidate = day + chrono::minutes(minute);
      if (candidate > time && has(1, minute / 60) && has(0, minute % 60)) return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace keelson::policy

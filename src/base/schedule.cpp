#include "keelson/base/schedule.h"

#include <algorithm>
#include <vector>

#include "keelson/base/text.h"

namespace keelson {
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

// Whether one item of a list stands for every value. For a CronJob, "*/1" does too.
bool is_cron_wildcard(std::string_view range) {
  const std::vector<std::string_view> parts = split(range, '/');
  return (parts[0] == "*" || parts[0] == "?") &&
         (parts.size() == 1 || parse_integer(parts[1]) == 1);
}

// The API server takes any of Unicode's spaces between fields, such as the no-break space of a
// schedule copied from a web page. It also reads "*-5" as "*".
std::string plain_cron_fields(std::string_view given) {
  constexpr std::string_view kSpaces =
      "\t \n \v \f \r \u0085 \u00a0 \u1680 \u2000 \u2001 \u2002 \u2003 \u2004 \u2005 \u2006 "
      "\u2007 \u2008 \u2009 \u200a \u2028 \u2029 \u202f \u205f \u3000";
  std::string text(given);
  for (const std::string_view space : split(kSpaces, ' ')) {
    for (std::size_t at = 0; (at = text.find(space, at)) != std::string::npos;)
      text.replace(at, space.size(), " ");
  }
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[at] == '-' && (text[at - 1] == '*' || text[at - 1] == '?'))
      text.erase(at, text.find_first_of(" ,/", at) - at);
  }
  return text;
}

constexpr auto kLastSecond = std::chrono::floor<std::chrono::seconds>(Timestamp::max());

}  // namespace

Result<Schedule> Schedule::parse(std::string_view text) { return parse_fields(text, false); }

Result<Schedule> Schedule::parse_for_cron_job(std::string_view text, TimeZone zone) {
  if (text.starts_with("TZ=") || text.starts_with("CRON_TZ=")) {
    const std::string_view prefix = text.substr(0, text.find(' '));
    KEELSON_TRY(zone, TimeZone::load(prefix.substr(prefix.find('=') + 1)));
    text = trim(text.substr(prefix.size()));
  }
  Schedule schedule;
  if (constexpr std::string_view kEvery = "@every "; text.starts_with(kEvery)) {
    KEELSON_TRY(const Duration period, parse_duration(text.substr(kEvery.size())));
    schedule.period_ = std::max(std::chrono::floor<std::chrono::seconds>(period), 1s);
    return schedule;
  }
  KEELSON_TRY(schedule, parse_fields(plain_cron_fields(text), true));
  schedule.zone_ = std::move(zone);
  return schedule;
}

Result<Schedule> Schedule::parse_fields(std::string_view text, bool for_cron_job) {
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
      if (range.empty() && for_cron_job) continue;
      const std::optional<std::uint64_t> set = kCronFields.at(i).range(range);
      if (!set) return fail("{} is not a {}", quote(range), kCronFields.at(i).what);
      schedule.fields_.at(i) |= *set;
    }
  }
  const auto restricts = [&](std::string_view word) {
    return for_cron_job ? std::ranges::none_of(split(word, ','), is_cron_wildcard)
                        : word != "*" && word != "?";
  };
  schedule.takes_either_day_ = restricts(words[2]) && restricts(words[4]);
  return schedule;
}

std::optional<Timestamp> Schedule::next_after(Timestamp time) const {
  namespace chrono = std::chrono;
  if (period_ > 0s) {
    const chrono::sys_seconds next = chrono::floor<chrono::seconds>(time) + period_;
    return next <= kLastSecond ? std::optional<Timestamp>(next) : std::nullopt;
  }
  // Without this, a list of no minutes would be tried at every minute of eight years.
  if (fields_[0] == 0) return std::nullopt;
  const auto has = [&](std::size_t field, auto number) {
    return ((fields_.at(field) >> static_cast<unsigned>(number)) & 1U) != 0;
  };
  chrono::sys_seconds candidate = chrono::floor<chrono::minutes>(time) + 1min;
  // Leap days can be eight years apart.
  const chrono::sys_seconds horizon = std::min(candidate + chrono::days(8 * 366), kLastSecond);
  while (candidate <= horizon) {
    const chrono::sys_seconds shown = candidate + zone_.offset_at(candidate);
    const chrono::sys_days day = chrono::floor<chrono::days>(shown);
    const chrono::minutes into_day = chrono::floor<chrono::minutes>(shown - day);
    const chrono::year_month_day date(day);
    const bool by_date = has(2, date.day());
    const bool by_weekday = has(4, chrono::weekday(day).c_encoding());
    const bool is_its_day =
        has(3, date.month()) && (takes_either_day_ ? by_date || by_weekday : by_date && by_weekday);
    if (!is_its_day && into_day < 21h) {
      // This stops short of midnight, since the clocks may be put forward on the way.
      candidate += 22h - into_day;
    } else if (!is_its_day || !has(1, into_day / 1h)) {
      candidate += 1h - into_day % 1h;
    } else if (!has(0, into_day.count() % 60)) {
      candidate += 1min;
    } else {
      return candidate;
    }
  }
  return std::nullopt;
}

std::optional<Timestamp> Schedule::last_between(Timestamp after, Timestamp until) const {
  namespace chrono = std::chrono;
  const auto is_in_time = [&](std::optional<Timestamp> time) { return time && *time <= until; };
  if (!is_in_time(next_after(after))) return std::nullopt;
  chrono::sys_seconds low = chrono::floor<chrono::seconds>(after);
  chrono::sys_seconds high = chrono::floor<chrono::seconds>(until);
  if (period_ > 0s) return low + (high - low) / period_ * period_;
  // A binary search for the last second that a time in the range still follows.
  while (high - low > 1s) {
    const chrono::sys_seconds middle = low + (high - low) / 2;
    (is_in_time(next_after(middle)) ? low : high) = middle;
  }
  return next_after(low);
}

}  // namespace keelson

#include "keelson/base/time.h"

#include <array>
#include <cstdint>
#include <optional>

#include "keelson/base/text.h"

namespace keelson {
namespace {

constexpr std::string_view kDigits = "0123456789";

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<Duration> unit_named(std::string_view name) {
  static constexpr std::array<std::pair<std::string_view, Duration>, 8> kUnits{{{"ns", 1ns},
                                                                                {"us", 1us},
                                                                                {"µs", 1us},
                                                                                {"μs", 1us},
                                                                                {"ms", 1ms},
                                                                                {"s", 1s},
                                                                                {"m", 1min},
                                                                                {"h", 1h}}};
  for (const auto& [known, unit] : kUnits) {
    if (known == name) return unit;
  }
  return std::nullopt;
}

// One "1.5h" from the front of `text`, in nanoseconds.
std::optional<std::uint64_t> take_duration_term(std::string_view& text) {
  const std::string_view whole = take_digits(text);
  std::string_view fraction;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction = take_digits(text);
  }
  const std::string_view name = text.substr(0, text.find_first_of("0123456789."));
  text.remove_prefix(name.size());
  const auto unit = unit_named(name);
  if (!unit || (whole.empty() && fraction.empty())) return std::nullopt;

  __extension__ using Wide = unsigned __int128;
  Wide digits = 0;
  Wide scale = 1;
  for (const char digit : whole) {
    digits = (digits * 10) + static_cast<unsigned>(digit - '0');
    if (digits > UINT64_MAX) return std::nullopt;
  }
  const auto per_unit = static_cast<Wide>(unit->count());
  Wide part = 0;
  for (const char digit : fraction.substr(0, 20)) {
    part = (part * 10) + static_cast<unsigned>(digit - '0');
    scale *= 10;
  }
  const Wide total = (digits * per_unit) + (part * per_unit / scale);
  if (total > UINT64_MAX) return std::nullopt;
  return static_cast<std::uint64_t>(total);
}

// `amount` / 10^`places`, without trailing zeros.
std::string decimal(std::uint64_t amount, std::size_t places) {
  std::string text = fmt::format("{:0{}}", amount, places + 1);
  text.insert(text.size() - places, ".");
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

bool has_shape(std::string_view text, std::string_view shape) {
  if (text.size() != shape.size()) return false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (shape[i] == '0' ? !kDigits.contains(text[i]) : text[i] != shape[i]) return false;
  }
  return true;
}

int number_at(std::string_view text, std::size_t start, std::size_t length) {
  return static_cast<int>(parse_integer(text.substr(start, length)).value_or(0));
}

std::optional<Duration> utc_offset(std::string_view zone) {
  if (zone == "Z") return 0s;
  if (!has_shape(zone, "+00:00") && !has_shape(zone, "-00:00")) return std::nullopt;
  const std::chrono::hours hours{number_at(zone, 1, 2)};
  const std::chrono::minutes minutes{number_at(zone, 4, 2)};
  if (hours > 23h || minutes > 59min) return std::nullopt;
  return zone.starts_with('-') ? -(hours + minutes) : hours + minutes;
}

std::optional<Timestamp> read_timestamp(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00T00:00:00";
  if (!has_shape(text.substr(0, kShape.size()), kShape)) return std::nullopt;
  const int year = number_at(text, 0, 4);
  const auto date = std::chrono::year(year) / number_at(text, 5, 2) / number_at(text, 8, 2);
  const std::chrono::hours hours{number_at(text, 11, 2)};
  const std::chrono::minutes minutes{number_at(text, 14, 2)};
  const std::chrono::seconds seconds{number_at(text, 17, 2)};
  if (year < 1678 || year > 2261 || !date.ok() || hours > 23h || minutes > 59min || seconds > 59s) {
    return std::nullopt;
  }
  text.remove_prefix(kShape.size());
  Duration fraction{};
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    const std::string_view digits = take_digits(text);
    if (digits.empty()) return std::nullopt;
    fraction = Duration(number_at(fmt::format("{:0<9}", digits), 0, 9));
  }
  const auto offset = utc_offset(text);
  if (!offset) return std::nullopt;
  return std::chrono::sys_days(date) + hours + minutes + seconds + fraction - *offset;
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  std::string_view rest = text;
  const bool negative = rest.starts_with('-');
  if (negative || rest.starts_with('+')) rest.remove_prefix(1);
  if (rest == "0") return 0ns;
  const std::uint64_t most = static_cast<std::uint64_t>(INT64_MAX) + (negative ? 1 : 0);
  std::uint64_t total = 0;
  do {
    const auto term = take_duration_term(rest);
    if (!term || *term > most - total) {
      return fail("{} is not a duration such as 30s or 1h30m", quote(text));
    }
    total += *term;
  } while (!rest.empty());
  return Duration(static_cast<std::int64_t>(negative ? -total : total));
}

std::string format_duration(Duration duration) {
  if (duration == 0ns) return "0s";
  const auto count = static_cast<std::uint64_t>(duration.count());
  const std::uint64_t length = duration < 0ns ? -count : count;
  std::string text = duration < 0ns ? "-" : "";
  if (length < 1'000) return text + decimal(length, 0) + "ns";
  if (length < 1'000'000) return text + decimal(length, 3) + "µs";
  if (length < 1'000'000'000) return text + decimal(length, 6) + "ms";
  constexpr std::uint64_t kMinute = 60'000'000'000;
  const std::uint64_t minutes = length / kMinute;
  if (minutes >= 60) text += fmt::format("{}h", minutes / 60);
  if (minutes > 0) text += fmt::format("{}m", minutes % 60);
  return text + decimal(length % kMinute, 9) + "s";
}

Result<Timestamp> parse_timestamp(std::string_view text) {
  if (const auto time = read_timestamp(text)) return *time;
  return fail("{} is not a time such as 2006-01-02T15:04:05Z", quote(text));
}

std::string format_timestamp(Timestamp time, int fraction_digits) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  std::string text = fmt::format(
      "{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}", static_cast<int>(date.year()),
      static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
      clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
  text.resize(fraction_digits > 0 ? 20 + static_cast<std::size_t>(fraction_digits) : 19, '0');
  return text + "Z";
}

}  // namespace keelson

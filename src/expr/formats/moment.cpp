#include <cctz/civil_time.h>

#include <algorithm>
#include <chrono>
#include <span>

#include "keelson/base/text.h"
#include "keelson/expr/formats.h"

namespace keelson::expr {
namespace {

constexpr std::int64_t kNanosecondsPerSecond = 1'000'000'000;
constexpr cctz::civil_second kEpoch(1970, 1, 1);
constexpr std::string_view kDecimalDigits = "0123456789";

constexpr auto kMonths =
    std::to_array<std::string_view>({"January", "February", "March", "April", "May", "June", "July",
                                     "August", "September", "October", "November", "December"});
constexpr auto kWeekdays = std::to_array<std::string_view>(
    {"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"});

// The elements of Go's reference time. Where one is a prefix of another, the longer comes first.
constexpr auto kLayoutElements = std::to_array<std::string_view>(
    {"January", "Jan",       "Monday",  "Mon",       "MST",   "002",    "01",
     "02",      "03",        "04",      "05",        "06",    "15",     "1",
     "2006",    "2",         "__2",     "_2",        "3",     "4",      "5",
     "PM",      "pm",        "-070000", "-07:00:00", "-0700", "-07:00", "-07",
     "Z070000", "Z07:00:00", "Z0700",   "Z07:00",    "Z07"});

std::size_t count_digits(std::string_view text) {
  return std::min(text.find_first_not_of(kDecimalDigits), text.size());
}

bool starts_with_fraction(std::string_view text) {
  return (text.starts_with('.') || text.starts_with(',')) && count_digits(text.substr(1)) > 0;
}

// The element that `layout` begins with, or nothing when it begins with plain text.
std::string_view leading_element(std::string_view layout) {
  if (starts_with_fraction(layout)) {
    const std::string_view digits = layout.substr(1, count_digits(layout.substr(1)));
    const bool uniform = digits.find_first_not_of(digits[0]) == std::string_view::npos;
    if (uniform && (digits[0] == '0' || digits[0] == '9'))
      return layout.substr(0, digits.size() + 1);
  }
  if (layout.starts_with("_2006")) return {};
  for (const std::string_view element : kLayoutElements) {
    if (!layout.starts_with(element)) continue;
    const bool inside_word = (element == "Jan" || element == "Mon") && layout.size() > 3 &&
                             layout[3] >= 'a' && layout[3] <= 'z';
    if (!inside_word) return element;
  }
  return {};
}

class TimeReader {
 public:
  TimeReader(std::string_view text, std::string_view layout)
      : text_(text), layout_(layout), rest_(text) {}

  Result<Moment> read() {
    for (std::string_view layout = layout_; !layout.empty();) {
      std::size_t plain = 0;
      while (plain < layout.size() && leading_element(layout.substr(plain)).empty()) ++plain;
      const std::string_view part = plain > 0 ? layout.substr(0, plain) : leading_element(layout);
      const std::string_view before = rest_;
      layout.remove_prefix(part.size());
      if (plain > 0 ? skip(part) : read_element(part, layout)) continue;
      if (!out_of_range_.empty()) return invalid(fmt::format("{} out of range", out_of_range_));
      return fail("parsing time {} as {}: cannot parse {} as {}", quote(text_), quote(layout_),
                  quote(before), quote(part));
    }
    if (!rest_.empty()) return invalid("extra text: " + quote(rest_));
    return assemble();
  }

 private:
  Error invalid(std::string_view why) const {
    return fail("parsing time {}: {}", quote(text_), why);
  }

  bool take(std::string_view wanted) {
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(wanted.size());
    return true;
  }

  // A run of spaces stands for any run of spaces.
  bool skip(std::string_view plain) {
    for (std::size_t i = 0; i < plain.size(); ++i) {
      const bool optional = plain[i] == ' ' && (rest_.empty() || (i > 0 && plain[i - 1] == ' '));
      if (!take(plain.substr(i, 1)) && !optional) return false;
      while (plain[i] == ' ' && take(" ")) {
      }
    }
    return true;
  }

  bool number(int& out, std::size_t fewest, std::size_t most) {
    const std::size_t length = count_digits(rest_.substr(0, most));
    if (length < fewest) return false;
    out = static_cast<int>(parse_integer(rest_.substr(0, length)).value_or(0));
    rest_.remove_prefix(length);
    return true;
  }

  bool bounded(int& out, std::size_t fewest, int least, int most, std::string_view what) {
    if (!number(out, fewest, 2)) return false;
    if (out < least || out > most) out_of_range_ = what;
    return out_of_range_.empty();
  }

  bool name(int& out, std::span<const std::string_view> names, bool abbreviated) {
    out = 0;
    for (std::string_view candidate : names) {
      ++out;
      if (abbreviated) candidate = candidate.substr(0, 3);
      const std::string_view written = rest_.substr(0, candidate.size());
      if (equal_ignoring_case(written, candidate)) return take(written);
    }
    return false;
  }

  bool fraction(std::size_t digits_wanted = 0) {
    if (!starts_with_fraction(rest_)) return digits_wanted == 0;
    std::size_t length = count_digits(rest_.substr(1));
    if (length < digits_wanted) return false;
    if (digits_wanted > 0) length = digits_wanted;
    std::string digits(rest_.substr(1, length));
    digits.resize(9, '0');
    nanoseconds_ = static_cast<int>(parse_integer(digits).value_or(0));
    rest_.remove_prefix(length + 1);
    return true;
  }

  bool offset(std::string_view element) {
    offset_ = 0;
    if (element[0] == 'Z' && take("Z")) return true;
    const bool negative = take("-");
    if (!negative && !take("+")) return false;
    const std::string_view separator = element.contains(':') ? ":" : "";
    const auto parts = static_cast<std::size_t>(std::ranges::count(element, '0') + 1) / 2;
    int hours = 0;
    int minutes = 0;
    int seconds = 0;
    if (!bounded(hours, 2, 0, 24, "time zone offset hour")) return false;
    if (parts > 1 && !(take(separator) && bounded(minutes, 2, 0, 60, "time zone offset minute"))) {
      return false;
    }
    if (parts > 2 && !(take(separator) && bounded(seconds, 2, 0, 60, "time zone offset second"))) {
      return false;
    }
    offset_ = ((((hours * 60) + minutes) * 60) + seconds) * (negative ? -1 : 1);
    return true;
  }

  // An abbreviation says nothing certain about the offset, so Go takes it for UTC.
  bool zone_name() {
    if (take("ChST") || take("MeST") || take("WITA")) return true;
    if (take("GMT") || rest_.starts_with('+') || rest_.starts_with('-')) {
      int hours = 0;
      return !(take("+") || take("-")) || number(hours, 1, 2);
    }
    const auto letters = rest_.substr(0, rest_.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
    const bool plausible =
        letters.size() == 3 || (letters.size() > 3 && letters.size() < 6 && letters.ends_with('T'));
    return plausible && take(letters);
  }

  bool read_element(std::string_view element, std::string_view following) {
    int ignored = 0;
    const std::size_t width = element[0] == '0' ? 2 : 1;
    switch (element[0]) {
      case 'J':
        return name(month_, kMonths, element.size() == 3);
      case 'M':
        return element == "MST" ? zone_name() : name(ignored, kWeekdays, element.size() == 3);
      case 'P':
      case 'p':
        afternoon_ = take(element);
        return *afternoon_ || take(element == "PM" ? "AM" : "am");
      case '-':
      case 'Z':
        return offset(element);
      case '.':
      case ',':
        return fraction(element[1] == '0' ? element.size() - 1 : 0);
      default:
        break;
    }
    for (std::size_t i = 0; element[i] == '_'; ++i) take(" ");
    if (element == "2006") return number(year_, 4, 4);
    if (element == "15") return bounded(hour_, 1, 0, 23, "hour");
    if (element.size() == 3) return number(year_day_, element == "002" ? 3 : 1, 3);
    switch (element.back()) {
      case '1':
        return bounded(month_, width, 1, 12, "month");
      case '2':
        return number(day_, width, 2);
      case '3':
        return bounded(hour_, width, 0, 12, "hour");
      case '4':
        return bounded(minute_, width, 0, 59, "minute");
      case '5':
        // A fraction may follow seconds even when the layout has none.
        return bounded(second_, width, 0, 59, "second") &&
               (starts_with_fraction(leading_element(following)) || fraction());
      default:
        if (!number(year_, 2, 2)) return false;
        year_ += year_ >= 69 ? 1900 : 2000;
        return true;
    }
  }

  Result<Moment> assemble() {
    if (afternoon_ == true && hour_ < 12) hour_ += 12;
    if (afternoon_ == false && hour_ == 12) hour_ = 0;
    if (year_day_ >= 0) {
      const cctz::civil_day day(year_, 1, year_day_);
      if (day.year() != year_) return invalid("day-of-year out of range");
      month_ = day.month();
      day_ = day.day();
    }
    const cctz::civil_second time(year_, month_, day_, hour_, minute_, second_);
    if (time.day() != day_) return invalid("day out of range");
    return Moment{time - kEpoch - offset_, nanoseconds_, offset_};
  }

  std::string_view text_;
  std::string_view layout_;
  std::string_view rest_;
  std::string_view out_of_range_;
  std::optional<bool> afternoon_;
  int year_ = 0, month_ = 1, day_ = 1, year_day_ = -1;
  int hour_ = 0, minute_ = 0, second_ = 0, nanoseconds_ = 0, offset_ = 0;
};

}  // namespace

Result<Moment> Moment::parse(std::string_view text, std::string_view layout) {
  return TimeReader(text, layout).read();
}

Moment Moment::now() {
  return Moment{}.plus(
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
}

CivilTime Moment::civil() const {
  const cctz::civil_second time = kEpoch + seconds + offset_seconds;
  const int weekday = (static_cast<int>(cctz::get_weekday(cctz::civil_day(time))) + 1) % 7;
  return {time.year(),   time.month(),  time.day(), time.hour(),
          time.minute(), time.second(), weekday,    cctz::get_yearday(cctz::civil_day(time))};
}

std::string Moment::text(bool with_fraction) const {
  const CivilTime time = civil();
  std::string out = fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", time.year, time.month,
                                time.day, time.hour, time.minute, time.second);
  if (with_fraction && nanoseconds != 0) {
    out += fmt::format(".{:09}", nanoseconds);
    out.erase(out.find_last_not_of('0') + 1);
  }
  if (offset_seconds == 0) return out + 'Z';
  const int minutes = std::abs(offset_seconds) / 60;
  return fmt::format("{}{}{:02}:{:02}", out, offset_seconds < 0 ? '-' : '+', minutes / 60,
                     minutes % 60);
}

Moment Moment::plus(std::int64_t nanoseconds_later) const {
  // One second is borrowed, so that the fraction is never negative.
  const std::int64_t fraction =
      nanoseconds + (nanoseconds_later % kNanosecondsPerSecond) + kNanosecondsPerSecond;
  return {seconds + (nanoseconds_later / kNanosecondsPerSecond) +
              (fraction / kNanosecondsPerSecond) - 1,
          static_cast<std::int32_t>(fraction % kNanosecondsPerSecond), offset_seconds};
}

std::optional<std::int64_t> Moment::since(const Moment& earlier) const {
  std::int64_t total = 0;
  if (__builtin_mul_overflow(seconds - earlier.seconds, kNanosecondsPerSecond, &total) ||
      __builtin_add_overflow(total, nanoseconds - earlier.nanoseconds, &total)) {
    return std::nullopt;
  }
  return total;
}

}  // namespace keelson::expr

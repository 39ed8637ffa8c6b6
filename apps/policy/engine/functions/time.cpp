#include "keelson/base/time.h"

#include <ctime>

#include "keelson/base/text.h"
#include "keelson/expr/formats.h"

#include "apps/policy/engine/functions/groups.h"

namespace keelson::policy::functions {
namespace {

using expr::Moment;

Result<Moment> moment_at(const Call& call, std::size_t index) {
  return Moment::parse(text_at(call, index));
}

Value time_between_moments(const Moment& start, const Moment& end) {
  const Duration longest = start.before(end) ? Duration::max() : Duration::min();
  return format_duration(Duration(end.since(start).value_or(longest.count())));
}

Result<Value> time_now(const Call& /*call*/) {
  Moment now = Moment::now();
  const std::time_t seconds = now.seconds;
  if (std::tm local{}; localtime_r(&seconds, &local) != nullptr) {
    now.offset_seconds = static_cast<std::int32_t>(local.tm_gmtoff);
  }
  return Value(now.text());
}

Result<Value> time_now_utc(const Call& /*call*/) { return Value(Moment::now().text()); }

Result<Value> time_since(const Call& call) {
  const std::string_view layout = text_at(call, 0).empty() ? Moment::kRfc3339 : text_at(call, 0);
  KEELSON_TRY(const Moment start, Moment::parse(text_at(call, 1), layout));
  if (text_at(call, 2).empty()) return time_between_moments(start, Moment::now());
  KEELSON_TRY(const Moment end, Moment::parse(text_at(call, 2), layout));
  return time_between_moments(start, end);
}

Result<Value> time_diff(const Call& call) {
  KEELSON_TRY(const Moment start, moment_at(call, 0));
  KEELSON_TRY(const Moment end, moment_at(call, 1));
  return time_between_moments(start, end);
}

Result<Value> time_add(const Call& call) {
  KEELSON_TRY(const Moment time, moment_at(call, 0));
  KEELSON_TRY(const Duration duration, parse_duration(text_at(call, 1)));
  return Value(time.plus(duration.count()).text());
}

Result<Value> time_parse(const Call& call) {
  const std::string_view text = text_at(call, 1);
  if (parse_integer(text_at(call, 0))) {
    const auto seconds = parse_integer(text);
    if (!seconds) return fail("strconv.ParseInt: parsing {}: invalid syntax", quote(text));
    return Value(Moment{*seconds}.text());
  }
  KEELSON_TRY(const Moment time, Moment::parse(text, text_at(call, 0)));
  return Value(time.text());
}

Result<Value> time_to_cron(const Call& call) {
  KEELSON_TRY(const Moment time, moment_at(call, 0));
  const expr::CivilTime at = time.civil();
  return Value(fmt::format("{} {} {} {} {}", at.minute, at.hour, at.day, at.month, at.weekday));
}

Result<Value> time_utc(const Call& call) {
  KEELSON_TRY(const Moment time, moment_at(call, 0));
  return Value(Moment{time.seconds}.text());
}

Result<Value> time_before_or_after(const Call& call) {
  KEELSON_TRY(const Moment first, moment_at(call, 0));
  KEELSON_TRY(const Moment second, moment_at(call, 1));
  return Value(call.name == "time_before" ? first.before(second) : second.before(first));
}

Result<Value> time_between(const Call& call) {
  KEELSON_TRY(const Moment time, moment_at(call, 0));
  KEELSON_TRY(const Moment start, moment_at(call, 1));
  KEELSON_TRY(const Moment end, moment_at(call, 2));
  return Value(start.before(time) && time.before(end));
}

// Multiples count from the year 1, as in Go.
Result<Value> time_truncate(const Call& call) {
  KEELSON_TRY(const Moment time, moment_at(call, 0));
  KEELSON_TRY(const Duration duration, parse_duration(text_at(call, 1)));
  const std::int64_t step = duration.count();
  if (step <= 0) return Value(time.text());
  __extension__ using Wide = __int128;
  const Wide elapsed =
      (Wide{time.seconds - Moment::kFirstSecond} * 1'000'000'000) + time.nanoseconds;
  return Value(time.plus(-static_cast<std::int64_t>(((elapsed % step) + step) % step)).text());
}

}  // namespace

std::vector<Function> time_functions() {
  return {
      {"time_now", {}, time_now, nullptr, kString, "the local time, in RFC 3339"},
      {"time_now_utc", {}, time_now_utc, nullptr, kString, "the time in UTC, in RFC 3339"},
      {"time_since",
       {kString, kString, kString},
       time_since,
       nullptr,
       kString,
       "takes a Go layout ('' for RFC 3339), a start and an end ('' for now); gives a duration"},
      {"time_diff",
       {kString, kString},
       time_diff,
       nullptr,
       kString,
       "the duration from the first time to the second"},
      {"time_add", {kString, kString}, time_add, nullptr, kString, "adds a duration to a time"},
      {"time_parse",
       {kString, kString},
       time_parse,
       nullptr,
       kString,
       "reads a time by a Go layout, or as seconds since 1970 when the layout is a number"},
      {"time_to_cron", {kString}, time_to_cron, nullptr, kString, "a time as a cron schedule"},
      {"time_utc", {kString}, time_utc, nullptr, kString, "the same time in UTC"},
      {"time_before",
       {kString, kString},
       time_before_or_after,
       nullptr,
       kBoolean,
       "whether the first time is the earlier"},
      {"time_after",
       {kString, kString},
       time_before_or_after,
       nullptr,
       kBoolean,
       "whether the first time is the later"},
      {"time_between",
       {kString, kString, kString},
       time_between,
       nullptr,
       kBoolean,
       "whether the first time is after the second and before the third"},
      {"time_truncate",
       {kString, kString},
       time_truncate,
       nullptr,
       kString,
       "rounds a time down to a multiple of a duration"},
  };
}

}  // namespace keelson::policy::functions

#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/base/time_zone.h"

#include "src/expr/cel/library.h"

namespace keelson::cel {
namespace {

Result<Datum> to_timestamp(const Call& call) {
  if (call[0].is(Kind::timestamp)) return call[0];
  if (call[0].is(Kind::integer)) return Datum::timestamp({call[0].as_integer()});
  const auto moment = expr::Moment::parse(call.text(0));
  if (!moment) return fail("type conversion error from 'string' to 'google.protobuf.Timestamp'");
  return Datum::timestamp(*moment);
}

Result<Datum> to_duration(const Call& call) {
  if (call[0].is(Kind::duration)) return call[0];
  const auto duration = parse_duration(call.text(0));
  if (!duration) return fail("type conversion error from 'string' to 'google.protobuf.Duration'");
  return Datum::duration(*duration);
}

// For a name such as "Europe/Paris", or an offset such as "-02:30".
Result<std::int32_t> zone_offset(const Call& call, std::int64_t seconds) {
  const std::string name(call.text(1));
  if (name.empty() || name == "UTC") return 0;
  if (const auto parts = split(name, ':'); parts.size() == 2) {
    const std::int64_t hours = parse_integer(parts[0]).value_or(99);
    const std::int64_t minutes = parse_integer(parts[1]).value_or(99);
    if (hours > -24 && hours < 24 && minutes >= 0 && minutes < 60) {
      return static_cast<std::int32_t>((hours * 3600) +
                                       (name[0] == '-' ? -minutes * 60 : minutes * 60));
    }
  }
  KEELSON_CHECK(Evaluator::charge(*call.activation, 100));
  KEELSON_TRY(const TimeZone zone, TimeZone::load(name));
  const std::chrono::sys_seconds time{std::chrono::seconds(seconds)};
  return static_cast<std::int32_t>(zone.offset_at(time).count());
}

Result<Datum> timestamp_part(const Call& call) {
  expr::Moment moment = call[0].as_timestamp();
  KEELSON_TRY(moment.offset_seconds,
              call.arguments.size() > 1 ? zone_offset(call, moment.seconds) : 0);
  const expr::CivilTime time = moment.civil();
  if (call.name == ".getFullYear") return answer(time.year);
  if (call.name == ".getMonth") return answer(time.month - 1);
  if (call.name == ".getDate") return answer(time.day);
  if (call.name == ".getDayOfMonth") return answer(time.day - 1);
  if (call.name == ".getDayOfWeek") return answer(time.weekday);
  if (call.name == ".getDayOfYear") return answer(time.year_day - 1);
  if (call.name == ".getHours") return answer(time.hour);
  if (call.name == ".getMinutes") return answer(time.minute);
  return answer(call.name == ".getSeconds" ? time.second : moment.nanoseconds / 1'000'000);
}

constexpr auto kTimeFunctions = std::to_array<Function>({
    {"timestamp", "timestamp|int|string", to_timestamp},
    {"duration", "duration|string", to_duration},
    {".getFullYear", "timestamp", timestamp_part},
    {".getFullYear", "timestamp, string", timestamp_part},
    {".getMonth", "timestamp", timestamp_part},
    {".getMonth", "timestamp, string", timestamp_part},
    {".getDate", "timestamp", timestamp_part},
    {".getDate", "timestamp, string", timestamp_part},
    {".getDayOfMonth", "timestamp", timestamp_part},
    {".getDayOfMonth", "timestamp, string", timestamp_part},
    {".getDayOfWeek", "timestamp", timestamp_part},
    {".getDayOfWeek", "timestamp, string", timestamp_part},
    {".getDayOfYear", "timestamp", timestamp_part},
    {".getDayOfYear", "timestamp, string", timestamp_part},
    {".getHours", "timestamp", timestamp_part},
    {".getHours", "timestamp, string", timestamp_part},
    {".getMinutes", "timestamp", timestamp_part},
    {".getMinutes", "timestamp, string", timestamp_part},
    {".getSeconds", "timestamp", timestamp_part},
    {".getSeconds", "timestamp, string", timestamp_part},
    {".getMilliseconds", "timestamp", timestamp_part},
    {".getMilliseconds", "timestamp, string", timestamp_part},
    {".getHours", "duration", [](const Call& call) { return answer(call[0].as_duration() / 1h); }},
    {".getMinutes", "duration",
     [](const Call& call) { return answer(call[0].as_duration() / 1min); }},
    {".getSeconds", "duration",
     [](const Call& call) { return answer(call[0].as_duration() / 1s); }},
    {".getMilliseconds", "duration",
     [](const Call& call) { return answer(call[0].as_duration() / 1ms); }},
});

}  // namespace

std::span<const Function> time_functions() { return kTimeFunctions; }

}  // namespace keelson::cel

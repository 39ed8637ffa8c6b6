#include "apps/policy/serve/ttl/expiry.h"

#include <algorithm>
#include <array>
#include <optional>

#include "keelson/base/text.h"

namespace keelson::policy::serve {
namespace {

struct TtlUnit {
  std::string_view symbol;
  std::string_view abbreviation;
  // Any word that begins with this, such as "minutes".
  std::string_view stem;
  Duration length;
};

constexpr auto kTtlUnits = std::to_array<TtlUnit>({{"ns", "ns", "nano", 1ns},
                                                   {"us", "us", "micro", 1us},
                                                   {"ms", "ms", "milli", 1ms},
                                                   {"s", "s", "sec", 1s},
                                                   {"m", "m", "min", 1min},
                                                   {"h", "hr", "hour", 1h},
                                                   {"d", "d", "day", 24h},
                                                   {"w", "wk", "week", 7 * 24h}});
constexpr std::string_view kTtlDigits = "0123456789";

// Such as "1w2d" or "3days". Kyverno skips what it cannot read, and so takes "1y2d" for two days
// and "1.5d" for five. Here those are not durations.
std::optional<Duration> parse_worded_duration(std::string_view text) {
  Duration total{};
  do {
    const std::size_t digits = std::min(text.find_first_not_of(kTtlDigits), text.size());
    const std::size_t end = std::min(text.find_first_of(kTtlDigits, digits), text.size());
    const std::optional<std::int64_t> count = parse_integer(text.substr(0, digits));
    std::string word = to_lower(text.substr(digits, end - digits));
    if (word.ends_with('-') || word.ends_with('_')) word.pop_back();
    const auto* unit = std::ranges::find_if(kTtlUnits, [&](const TtlUnit& each) {
      return word == each.symbol || word == each.abbreviation || word.starts_with(each.stem);
    });
    if (!count || unit == kTtlUnits.end() || *count > (Duration::max() - total) / unit->length) {
      return std::nullopt;
    }
    total += *count * unit->length;
    text.remove_prefix(end);
  } while (!text.empty());
  return total;
}

// A label cannot hold the colons of RFC 3339.
Result<Timestamp> parse_ttl_time(std::string text) {
  if (text.size() == std::string_view("2030-01-31").size()) text += "T000000Z";
  if (text.size() != std::string_view("2030-01-31T153000Z").size()) return Error("not a time");
  return parse_timestamp(text.insert(15, ":").insert(13, ":"));
}

Result<Timestamp> expiry_time(const Object& object) {
  const std::string_view text = object.label(kTtlLabel).value_or("");
  const Result<Duration> plain = parse_duration(text);
  if (const std::optional<Duration> ttl = plain ? *plain : parse_worded_duration(text)) {
    KEELSON_TRY(const Timestamp created,
                parse_timestamp(object.metadata()["creationTimestamp"].as_string()));
    return created + std::min(*ttl, Timestamp::max() - std::max(created, Timestamp()));
  }
  if (const Result<Timestamp> time = parse_ttl_time(std::string(text))) return time;
  return fail(
      "the label {} is {}, which is neither a duration such as 2d nor a time such as "
      "2030-01-31 or 2030-01-31T153000Z",
      kTtlLabel, quote(text));
}

}  // namespace

Result<Expiry> Expiry::of(const Object& object) {
  KEELSON_TRY(const Timestamp time, expiry_time(object));
  const std::string_view how = object.annotation(kPropagationAnnotation).value_or("");
  // To go on after a misspelt "Orphan" would delete the dependents that it was meant to keep.
  if (!how.empty() && how != "Foreground" && how != "Background" && how != "Orphan") {
    return fail("the annotation {} must be Foreground, Background or Orphan",
                kPropagationAnnotation);
  }
  return Expiry{time, std::string(how)};
}

}  // namespace keelson::policy::serve

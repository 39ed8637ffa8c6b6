#include "keelson/api/quantity.h"
#include "keelson/api/selector.h"
#include "keelson/base/schedule.h"
#include "keelson/base/text.h"
#include "keelson/base/time.h"
#include "keelson/expr/formats.h"
#include "keelson/http/url.h"

#include "apps/policy/engine/image_reference.h"
#include "tests/fuzz/targets.h"

namespace keelson::fuzz {
namespace {

// What parses must print as something that parses to the same.
template <class Parse, class Print>
Verdict round_trip(std::string_view input, Parse parse, Print print) {
  const auto first = parse(input);
  if (!first) return false;
  const std::string text = print(*first);
  const auto second = parse(text);
  if (!second) return fail("{} prints as {}, which is refused", quote(input), quote(text));
  bool is_same = print(*second) == text;
  if constexpr (requires { *first == *second; }) is_same = *first == *second;
  if (!is_same) return fail("{} prints as {}, which is something else", quote(input), quote(text));
  return true;
}

Verdict any_taken(std::initializer_list<Verdict> verdicts) {
  bool taken = false;
  for (const Verdict& verdict : verdicts) {
    if (!verdict) return verdict;
    taken |= *verdict;
  }
  return taken;
}

constexpr auto kAsText = [](const auto& parsed) { return parsed.text(); };

Verdict moment(std::string_view input) {
  const std::size_t bar = input.find('|');
  if (bar == std::string_view::npos) return expr::Moment::parse(input).has_value();
  const auto parsed = expr::Moment::parse(input.substr(0, bar), input.substr(bar + 1));
  if (parsed && (parsed->civil().day > 31 || parsed->text(true).empty())) {
    return fail("{} is no day", quote(input));
  }
  return parsed.has_value();
}

Verdict cron_schedule(std::string_view input) {
  const auto schedule = Schedule::parse(input);
  if (!schedule) return false;
  const std::optional<Timestamp> due = schedule->next_after(Timestamp());
  if (due && (*due <= Timestamp() || schedule->next_after(*due - 1s) != due)) {
    return fail("{} is due at {}, which depends on when one asks", quote(input),
                format_timestamp(*due));
  }
  return true;
}

}  // namespace

Verdict selector(std::string_view input) {
  return any_taken({round_trip(input, LabelSelector::parse, kAsText),
                    round_trip(input, FieldSelector::parse, kAsText)});
}

Verdict quantity(std::string_view input) {
  const std::vector<std::string_view> texts = split(input, ' ');
  const Result<Quantity> left = Quantity::parse(texts.front());
  const Result<Quantity> right = Quantity::parse(texts.back());
  if (left.has_value() != Quantity::try_parse(texts.front()).has_value()) {
    return Error("parse and try_parse disagree");
  }
  if (!left || !right) return false;
  KEELSON_CHECK(round_trip(texts.front(), Quantity::parse, kAsText));
  if (const auto difference = left->minus(*right)) {
    if ((difference->sign() <=> 0) != (*left <=> *right)) return Error("minus and <=> disagree");
    const auto sum = difference->plus(*right);
    if (sum && *sum != *left) return fail("minus and then plus gives {}", sum->text());
  }
  for (const auto& result : {left->times(*right), left->divided_by(*right)}) {
    if (result && result->sign() * left->sign() * right->sign() < 0) return Error("a sign flipped");
  }
  if (const auto whole = left->to_integer(); whole && Quantity(*whole) != *left) {
    return fail("to_integer gives {}", *whole);
  }
  return true;
}

Verdict formats(std::string_view input) {
  return any_taken({
      round_trip(input, parse_duration, format_duration),
      round_trip(input, parse_timestamp, [](Timestamp time) { return format_timestamp(time, 9); }),
      round_trip(input, decode_base64, encode_base64),
      round_trip(input, expr::IpAddress::parse, kAsText),
      moment(input),
      cron_schedule(input),
      policy::parse_image_reference(input).has_value(),
      expr::Version::parse(input).has_value(),
      expr::Url::parse(input).has_value(),
      http::Url::parse(input).has_value(),
  });
}

}  // namespace keelson::fuzz

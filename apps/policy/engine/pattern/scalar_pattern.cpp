#include "apps/policy/engine/pattern/scalar_pattern.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "keelson/base/text.h"
#include "keelson/expr/strings.h"

#include "apps/policy/engine/go_text.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {
namespace {

// The length of the signed number, with its unit, that begins `text`; 0 when there is none.
std::size_t range_end_length(std::string_view text) {
  std::size_t at = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  const auto skip = [&](int (*belongs)(int)) {
    const std::size_t start = at;
    while (at < text.size() && belongs(static_cast<unsigned char>(text[at])) != 0) ++at;
    return at > start;
  };
  if (!skip(std::isdigit)) return 0;
  if (at < text.size() && text[at] == '.') {
    ++at;
    if (!skip(std::isdigit)) return 0;
  }
  skip(std::isalpha);
  return at;
}

using RangeEnds = std::pair<std::string_view, std::string_view>;

std::optional<RangeEnds> split_range(std::string_view text, std::string_view separator) {
  const std::size_t low = range_end_length(text);
  if (low == 0 || !text.substr(low).starts_with(separator)) return std::nullopt;
  const std::string_view high = text.substr(low + separator.size());
  if (high.empty() || range_end_length(high) != high.size()) return std::nullopt;
  return RangeEnds(text.substr(0, low), high);
}

// A value's text when it is compared with a quantity or a duration.
std::optional<std::string> amount_text(const Value& value) {
  if (value.is_null()) return "0";
  if (value.is_real()) return std::to_string(value.as_real());
  if (value.is_string() || value.is_integer()) return go_print(value);
  return std::nullopt;
}

// A number's or a boolean's text when it is compared with a wildcard: 1.5 is "1.5E+00".
std::string wildcard_text(const Value& value) {
  if (!value.is_real()) return go_print(value);
  std::array<char, 32> buffer{};
  char* end =
      std::to_chars(buffer.begin(), buffer.end(), value.as_real(), std::chars_format::scientific)
          .ptr;
  std::replace(buffer.data(), end, 'e', 'E');
  return {buffer.data(), end};
}

bool is_zero_value(const Value& value) {
  return value.is_null() || value == Value(false) || value == Value(0) || value == Value("");
}

}  // namespace

bool is_range_pattern(std::string_view text) { return split_range(text, "-").has_value(); }

std::string_view pattern_operator(std::string_view text) {
  if (text.size() < 2) return {};
  for (const std::string_view mark : {">=", "<=", ">", "<", "!"}) {
    if (text.starts_with(mark)) return mark;
  }
  return {};
}

std::optional<Duration> try_parse_duration(std::string_view text) {
  if (text.find_first_of("+-.0123456789") != 0) return std::nullopt;
  if (text.find_last_of("smh0") != text.size() - 1) return std::nullopt;
  const Result<Duration> duration = parse_duration(text);
  return duration ? std::optional(*duration) : std::nullopt;
}

ScalarPattern::Comparison::Comparison(Relation how, std::string_view text)
    : relation(how),
      operand(text),
      duration(try_parse_duration(text)),
      quantity(Quantity::try_parse(text)) {}

bool ScalarPattern::Comparison::accepts(std::strong_ordering order) const {
  switch (relation) {
    case Relation::equal:
      return order == 0;
    case Relation::unequal:
      return order != 0;
    case Relation::less:
      return order < 0;
    case Relation::at_most:
      return order <= 0;
    case Relation::more:
      return order > 0;
    case Relation::at_least:
      return order >= 0;
  }
  return false;
}

bool ScalarPattern::Comparison::holds(const Value& value) const {
  if (const auto text = duration || quantity ? amount_text(value) : std::nullopt) {
    if (duration) {
      if (const auto other = try_parse_duration(*text)) return accepts(*other <=> *duration);
    }
    if (quantity) {
      if (const auto other = Quantity::try_parse(*text)) return accepts(*other <=> *quantity);
    }
  }
  if (relation != Relation::equal && relation != Relation::unequal) return false;
  if (value.is_null() || value.is_array() || value.is_map()) return false;
  const bool fits = value.is_string() ? wildcard_match(operand, value.as_string())
                                      : wildcard_match(operand, wildcard_text(value));
  return fits == (relation == Relation::equal);
}

ScalarPattern::Term ScalarPattern::parse_term(std::string_view text) {
  using enum Relation;
  if (const auto ends = split_range(text, "!-")) {
    return {.comparisons = {{less, ends->first}, {more, ends->second}}, .one_is_enough = true};
  }
  if (const auto ends = split_range(text, "-")) {
    return {.comparisons = {{at_least, ends->first}, {at_most, ends->second}}};
  }
  const std::string_view mark = pattern_operator(text);
  Relation relation = mark.empty() ? equal : unequal;
  if (mark.starts_with('<')) relation = mark.size() == 1 ? less : at_most;
  if (mark.starts_with('>')) relation = mark.size() == 1 ? more : at_least;
  return {.comparisons = {{relation, trim(text.substr(mark.size()))}}};
}

ScalarPattern::ScalarPattern(Value pattern) : pattern_(std::move(pattern)) {
  if (!pattern_.is_string()) return;
  for (const std::string_view alternative : split(pattern_.as_string(), '|')) {
    std::vector<Term>& terms = alternatives_.emplace_back();
    for (const std::string_view term : split(alternative, '&')) {
      terms.push_back(parse_term(trim(term)));
    }
  }
}

bool ScalarPattern::matches_text(const Value& value) const {
  const auto holds = [&](const Comparison& comparison) { return comparison.holds(value); };
  const auto term_holds = [&](const Term& term) {
    return term.one_is_enough ? std::ranges::any_of(term.comparisons, holds)
                              : std::ranges::all_of(term.comparisons, holds);
  };
  return std::ranges::any_of(alternatives_, [&](const std::vector<Term>& terms) {
    return std::ranges::all_of(terms, term_holds);
  });
}

bool ScalarPattern::matches(const Value& value) const {
  if (value == pattern_) return true;
  if (pattern_.is_string()) return matches_text(value);
  if (pattern_.is_null()) return is_zero_value(value);
  return pattern_.is_number() && expr::parse_real(value.as_string()) == pattern_.as_real();
}

}  // namespace keelson::policy

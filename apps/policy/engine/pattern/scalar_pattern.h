#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/api/quantity.h"
#include "keelson/base/time.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// A leaf of a pattern, such as `true`, "?*", ">=2Gi", "1-10" or "a | !b & !c". Immutable.
class ScalarPattern {
 public:
  ScalarPattern() = default;
  explicit ScalarPattern(Value pattern);

  bool matches(const Value& value) const;

 private:
  enum class Relation : std::uint8_t { equal, unequal, less, at_most, more, at_least };
  struct Comparison {
    Comparison(Relation how, std::string_view text);
    bool holds(const Value& value) const;
    bool accepts(std::strong_ordering order) const;

    Relation relation;
    std::string operand;
    std::optional<Duration> duration;
    std::optional<Quantity> quantity;
  };
  // One comparison, or the two ends of a range.
  struct Term {
    std::vector<Comparison> comparisons;
    bool one_is_enough = false;
  };

  static Term parse_term(std::string_view text);
  bool matches_text(const Value& value) const;

  Value pattern_;
  // Every term of any one alternative must hold.
  std::vector<std::vector<Term>> alternatives_;
};

// Such as "1-10" or "128Mi-1Gi".
bool is_range_pattern(std::string_view text);
// The leading ">=", "<=", ">", "<" or "!", or nothing.
std::string_view pattern_operator(std::string_view text);
// A Go duration, without the cost of an error for text that is plainly something else.
std::optional<Duration> try_parse_duration(std::string_view text);

}  // namespace keelson::policy

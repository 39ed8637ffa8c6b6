#include "apps/policy/engine/classic/operators.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <optional>
#include <unordered_set>

#include "keelson/base/text.h"
#include "keelson/expr/formats.h"
#include "keelson/expr/strings.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/go_text.h"
#include "apps/policy/engine/pattern/scalar_pattern.h"
#include "apps/policy/engine/wildcard.h"

// Operands that cannot be compared make an operator false, and its opposite too.
namespace keelson::policy {
namespace {

using Order = std::partial_ordering;

// A number counts as whole seconds.
std::optional<double> seconds_of(const Value& value) {
  if (value.is_number()) return std::trunc(value.as_real());
  const auto duration = try_parse_duration(value.as_string());
  return duration ? std::optional(to_seconds(*duration)) : std::nullopt;
}

Order order_durations(const Value& key, const Value& value) {
  const auto left = seconds_of(key);
  const auto right = seconds_of(value);
  return left && right ? *left <=> *right : Order::unordered;
}

// The same, but only when one side has a unit.
Order order_if_durations(const Value& key, const Value& value) {
  if (key == Value("0") || value == Value("0")) return Order::unordered;
  return key.is_string() || value.is_string() ? order_durations(key, value) : Order::unordered;
}

std::optional<double> number_of(const Value& value) {
  return value.is_number() ? value.as_real() : expr::parse_real(value.as_string());
}

Order order_amounts(const Value& key, const Value& value) {
  if (const Order order = order_if_durations(key, value); order != Order::unordered) return order;
  if (const auto left = Quantity::try_parse(key.as_string())) {
    if (const auto right = Quantity::try_parse(value.as_string())) return *left <=> *right;
  }
  if (const auto left = number_of(key)) {
    if (const auto right = number_of(value)) return *left <=> *right;
    return order_if_durations(*left, value);
  }
  const auto left = expr::Version::parse(key.as_string());
  const auto right = expr::Version::parse(value.as_string());
  return left && right ? Order(left->compare(*right)) : Order::unordered;
}

std::optional<bool> compare_equal(const Value& key, const Value& value) {
  if (key.is_null()) return std::nullopt;
  if (key.is_number()) return key == value || expr::parse_real(value.as_string()) == key.as_real();
  if (!key.is_string()) return key == value;
  if (const Order order = order_if_durations(key, value); order != Order::unordered) {
    return order == 0;
  }
  if (!value.is_string()) return false;
  const auto left = Quantity::try_parse(key.as_string());
  if (!left || value.as_string().empty()) return wildcard_match(value.as_string(), key.as_string());
  const auto right = Quantity::try_parse(value.as_string());
  return right ? std::optional(*left == *right) : std::nullopt;
}

// A set of strings in which either a member or the string that is looked up may hold wildcards.
class TextSet {
 public:
  explicit TextSet(std::span<const Value> items) {
    for (const Value& item : items) texts_.push_back(item.is_string() ? item : go_print(item));
    if (texts_.size() < kWorthIndexing) return;
    for (const Value& text : texts_) {
      if (has_wildcard(text.as_string())) patterns_.push_back(text);
      index_.insert(text.as_string());
    }
  }

  bool has_exactly(std::string_view text) const {
    if (!index_.empty()) return index_.contains(text);
    return std::ranges::any_of(texts_, [&](const Value& own) { return own.as_string() == text; });
  }

  bool has(std::string_view text) const {
    if (index_.contains(text)) return true;
    return std::ranges::any_of(
        index_.empty() || has_wildcard(text) ? texts_ : patterns_, [&](const Value& own) {
          return wildcard_match(own.as_string(), text) || wildcard_match(text, own.as_string());
        });
  }

 private:
  static constexpr std::size_t kWorthIndexing = 32;

  std::vector<Value> texts_;
  std::vector<Value> patterns_;
  std::unordered_set<std::string_view> index_;
};

// A string may hold a list as JSON. Other JSON is refused, and other text is a list of itself.
std::optional<Value> list_in_text(const Value& text, bool json_only) {
  const std::string_view json = trim(text.as_string());
  const bool may_be_json = json.find_first_of("[{\"-0123456789") == 0 || json == "true" ||
                           json == "false" || json == "null";
  const auto parsed = may_be_json ? parse_json(json) : Result<Value>(Value());
  if (!may_be_json || !parsed)
    return json_only ? std::nullopt : std::optional(Value::array({text}));
  if (parsed->is_null()) return Value::array();
  const bool texts = parsed->is_array() && std::ranges::all_of(parsed->items(), &Value::is_string);
  return texts ? std::optional(*parsed) : std::nullopt;
}

// In and NotIn, which are deprecated, know neither ranges nor wildcards in a list of keys.
enum class SetDialect : std::uint8_t { any, all, deprecated };

// How many of a condition's keys are in its value.
struct Membership {
  std::size_t inside = 0;
  std::size_t outside = 0;
};

Membership count_members(std::span<const Value> keys, auto is_inside) {
  Membership membership;
  for (const Value& key : keys)
    ++(is_inside(go_print(key)) ? membership.inside : membership.outside);
  return membership;
}

std::optional<Membership> find_members(const Value& key, Value value, SetDialect dialect) {
  if (key.is_null() || key.is_map()) return std::nullopt;
  const std::span<const Value> keys = key.is_array() ? key.items() : std::span(&key, 1);
  bool exactly = key.is_array() && dialect == SetDialect::deprecated;
  if (value.is_string()) {
    const std::string_view text = value.as_string();
    if (key.is_array() ? keys.size() == 1 && go_print(keys[0]) == text
                       : wildcard_match(text, go_print(key))) {
      return Membership{.inside = 1};
    }
    if (dialect != SetDialect::deprecated && is_range_pattern(text)) {
      const ScalarPattern range(value);
      return count_members(keys, [&](const std::string& one) { return range.matches(one); });
    }
    const auto list = list_in_text(value, dialect == SetDialect::deprecated);
    if (!list) return std::nullopt;
    value = *list;
    exactly = exactly || !key.is_array();
  } else if (key.is_array() && dialect == SetDialect::any &&
             (value.is_number() || value.is_bool())) {
    value = Value::array({value});
  }
  if (!value.is_array()) return std::nullopt;
  const TextSet set(value.items());
  return count_members(
      keys, [&](const std::string& one) { return exactly ? set.has_exactly(one) : set.has(one); });
}

// Whether some of the keys (if kSome) or none of them (if not) are on the side kSide: inside the
// value or outside it.
template <SetDialect kDialect, std::size_t Membership::* kSide, bool kSome>
bool test_members(const Value& key, const Value& value) {
  const auto membership = find_members(key, value, kDialect);
  return membership && ((*membership).*kSide > 0) == kSome;
}

template <Order (*kOrder)(const Value&, const Value&), bool (*kAccepts)(Order)>
bool test_order(const Value& key, const Value& value) {
  return kAccepts(kOrder(key, value));
}

template <bool kWanted>
bool test_equal(const Value& key, const Value& value) {
  return compare_equal(key, value) == kWanted;
}

constexpr std::array<std::pair<std::string_view, Operator>, 18> kOperators = {{
    {"Equals", test_equal<true>},
    {"Equal", test_equal<true>},
    {"NotEquals", test_equal<false>},
    {"NotEqual", test_equal<false>},
    {"AnyIn", test_members<SetDialect::any, &Membership::inside, true>},
    {"AnyNotIn", test_members<SetDialect::any, &Membership::outside, true>},
    {"AllIn", test_members<SetDialect::all, &Membership::outside, false>},
    {"AllNotIn", test_members<SetDialect::all, &Membership::inside, false>},
    {"In", test_members<SetDialect::deprecated, &Membership::outside, false>},
    {"NotIn", test_members<SetDialect::deprecated, &Membership::outside, true>},
    {"GreaterThan", test_order<order_amounts, std::is_gt>},
    {"GreaterThanOrEquals", test_order<order_amounts, std::is_gteq>},
    {"LessThan", test_order<order_amounts, std::is_lt>},
    {"LessThanOrEquals", test_order<order_amounts, std::is_lteq>},
    {"DurationGreaterThan", test_order<order_durations, std::is_gt>},
    {"DurationGreaterThanOrEquals", test_order<order_durations, std::is_gteq>},
    {"DurationLessThan", test_order<order_durations, std::is_lt>},
    {"DurationLessThanOrEquals", test_order<order_durations, std::is_lteq>},
}};

}  // namespace

Operator find_operator(std::string_view name) {
  for (const auto& [spelling, test] : kOperators) {
    if (equal_ignoring_case(spelling, name)) return test;
  }
  return nullptr;
}

}  // namespace keelson::policy

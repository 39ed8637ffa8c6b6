#include <algorithm>
#include <tuple>

#include "keelson/api/names.h"
#include "keelson/api/selector.h"
#include "keelson/base/text.h"

namespace keelson {
namespace {

using Operator = LabelSelector::Operator;
using LabelRequirement = LabelSelector::Requirement;

Result<> check_requirement(const LabelRequirement& requirement) {
  if (!is_qualified_name(requirement.key)) {
    return fail(
        "{} is not a label key: use up to 63 letters, digits, '-', '_' and '.', after an optional "
        "DNS name and '/'",
        quote(requirement.key));
  }
  const bool compares = requirement.op == Operator::greater || requirement.op == Operator::less;
  for (const std::string& value : requirement.values) {
    if (!is_label_value(value)) {
      return fail("{} is not a label value: use up to 63 letters, digits, '-', '_' and '.'",
                  quote(value));
    }
    if (compares && !parse_integer(value))
      return fail("< and > need an integer, not {}", quote(value));
  }
  return {};
}

class SelectorParser {
 public:
  explicit SelectorParser(std::string_view text) : rest_(trim(text)) {}

  Result<std::vector<LabelRequirement>> requirements() {
    std::vector<LabelRequirement> result;
    if (rest_.empty()) return result;
    do {
      KEELSON_TRY(auto next, requirement());
      KEELSON_CHECK(check_requirement(next));
      result.push_back(std::move(next));
    } while (take(","));
    if (!rest_.empty()) return expected("a comma");
    return result;
  }

 private:
  Result<LabelRequirement> requirement() {
    const bool negated = take("!");
    const std::string key = word();
    if (key.empty()) return expected("a label key");
    if (negated) return LabelRequirement{key, Operator::absent};
    if (rest_.empty() || rest_.starts_with(',')) return LabelRequirement{key, Operator::exists};
    if (take("==") || take("=")) return LabelRequirement{key, Operator::in, {word()}};
    if (take("!=")) return LabelRequirement{key, Operator::not_in, {word()}};
    if (take(">")) return LabelRequirement{key, Operator::greater, {word()}};
    if (take("<")) return LabelRequirement{key, Operator::less, {word()}};
    const std::string_view before = rest_;
    const std::string op = word();
    if (op != "in" && op != "notin") {
      rest_ = before;
      return expected("=, !=, <, >, in or notin");
    }
    KEELSON_TRY(auto values, value_list());
    return LabelRequirement{key, op == "in" ? Operator::in : Operator::not_in, std::move(values)};
  }

  Result<std::vector<std::string>> value_list() {
    if (!take("(")) return expected("'('");
    std::vector<std::string> values{word()};
    while (take(",")) values.push_back(word());
    if (!take(")")) return expected("a comma or ')'");
    return values;
  }

  bool take(std::string_view symbol) {
    if (!rest_.starts_with(symbol)) return false;
    rest_ = trim(rest_.substr(symbol.size()));
    return true;
  }

  std::string word() {
    const std::string_view result = rest_.substr(0, rest_.find_first_of(" \t\r\n=!(),<>"));
    take(result);
    return std::string(result);
  }

  Error expected(std::string_view what) const {
    return fail("expected {} at {}", what, rest_.empty() ? "the end" : quote(rest_));
  }

  std::string_view rest_;
};

Result<LabelRequirement> read_expression(const Value& expression) {
  LabelRequirement result{std::string(expression["key"].as_string())};
  for (const Value& value : expression["values"].items()) {
    if (!value.is_string())
      return fail("the values for {} must be strings: quote them", quote(result.key));
    result.values.emplace_back(value.as_string());
  }
  const std::string_view op = expression["operator"].as_string();
  if (op == "In" || op == "NotIn") {
    result.op = op == "In" ? Operator::in : Operator::not_in;
    if (result.values.empty())
      return fail("{} on {} needs a list of values", op, quote(result.key));
  } else if (op == "Exists" || op == "DoesNotExist") {
    result.op = op == "Exists" ? Operator::exists : Operator::absent;
    if (!result.values.empty()) return fail("{} on {} takes no values", op, quote(result.key));
  } else {
    return fail("{} is not an operator: use In, NotIn, Exists or DoesNotExist", quote(op));
  }
  return result;
}

// A misspelt or misshapen field must not read as the empty selector, which matches everything.
Result<> check_selector_shape(const Value& selector) {
  if (!selector.is_map() && !selector.is_null()) return fail("a label selector must be a map");
  for (const auto& [key, value] : selector.members()) {
    if (key == "matchLabels") {
      if (!value.is_map() && !value.is_null()) return fail("matchLabels must be a map");
    } else if (key == "matchExpressions") {
      if (!value.is_array() && !value.is_null()) return fail("matchExpressions must be a list");
    } else {
      return fail("a label selector has matchLabels and matchExpressions, not {}",
                  quote(key.as_string()));
    }
  }
  return {};
}

bool holds(const LabelRequirement& requirement, const Value* label) {
  if (label == nullptr)
    return requirement.op == Operator::absent || requirement.op == Operator::not_in;
  switch (requirement.op) {
    case Operator::exists:
    case Operator::absent:
      return requirement.op == Operator::exists;
    case Operator::in:
    case Operator::not_in:
      return std::binary_search(requirement.values.begin(), requirement.values.end(),
                                label->as_string()) == (requirement.op == Operator::in);
    case Operator::greater:
    case Operator::less:
      break;
  }
  const auto number = parse_integer(label->as_string());
  const auto bound = parse_integer(requirement.values.front());
  return number && (requirement.op == Operator::greater ? number > bound : number < bound);
}

std::string requirement_text(const LabelRequirement& requirement) {
  const auto& [key, op, values] = requirement;
  if (values.empty()) return op == Operator::absent ? "!" + key : key;
  if (values.size() > 1) {
    return fmt::format("{} {} ({})", key, op == Operator::in ? "in" : "notin", join(values, ","));
  }
  if (op == Operator::in) return key + "=" + values.front();
  if (op == Operator::not_in) return key + "!=" + values.front();
  return key + (op == Operator::greater ? ">" : "<") + values.front();
}

}  // namespace

LabelSelector::LabelSelector(std::vector<Requirement> requirements)
    : requirements_(std::move(requirements)) {
  for (auto& [key, op, values] : requirements_) {
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
  }
  const auto parts = [](const Requirement& each) {
    return std::tie(each.key, each.op, each.values);
  };
  std::ranges::sort(requirements_, {}, parts);
  requirements_.erase(std::ranges::unique(requirements_, {}, parts).begin(), requirements_.end());
}

Result<LabelSelector> LabelSelector::parse(std::string_view text) {
  auto requirements = SelectorParser(text).requirements();
  if (!requirements) return requirements.error().within("label selector " + quote(text));
  return LabelSelector(*std::move(requirements));
}

Result<LabelSelector> LabelSelector::from_value(const Value& selector) {
  KEELSON_CHECK(check_selector_shape(selector));
  for (const Member& label : selector["matchLabels"].members()) {
    if (!label.value.is_string() && !label.value.is_null()) {
      return fail("the label {} must be a string: quote it", quote(label.name()));
    }
  }
  std::vector<Requirement> requirements = from_labels(selector["matchLabels"]).requirements_;
  for (const Value& expression : selector["matchExpressions"].items()) {
    KEELSON_TRY(auto requirement, read_expression(expression));
    requirements.push_back(std::move(requirement));
  }
  for (const Requirement& requirement : requirements) KEELSON_CHECK(check_requirement(requirement));
  return LabelSelector(std::move(requirements));
}

LabelSelector LabelSelector::from_labels(const Value& labels) {
  std::vector<Requirement> requirements;
  for (const Member& label : labels.members()) {
    requirements.push_back(
        {std::string(label.name()), Operator::in, {std::string(label.value.as_string())}});
  }
  return LabelSelector(std::move(requirements));
}

bool LabelSelector::matches(const Value& labels) const {
  return std::ranges::all_of(requirements_, [&](const Requirement& requirement) {
    return holds(requirement, labels.find(requirement.key));
  });
}

std::string LabelSelector::text() const {
  std::vector<std::string> pieces(requirements_.size());
  std::ranges::transform(requirements_, pieces.begin(), requirement_text);
  return join(pieces, ",");
}

}  // namespace keelson

#include <algorithm>
#include <cmath>

#include "keelson/expr/strings.h"
#include "keelson/value/json.h"

#include "src/expr/jmespath/program.h"

namespace keelson::jmespath {
namespace {

double total_of(const Value& numbers) {
  double total = 0;
  for (const Value& item : numbers.items()) total += item.as_real();
  return total;
}

Result<Value> jp_abs(const Call& call) { return number(std::abs(call.arguments[0].as_real())); }
Result<Value> jp_ceil(const Call& call) { return number(std::ceil(call.arguments[0].as_real())); }
Result<Value> jp_floor(const Call& call) { return number(std::floor(call.arguments[0].as_real())); }
Result<Value> jp_sum(const Call& call) { return number(total_of(call.arguments[0])); }
Result<Value> jp_type(const Call& call) { return type_name(call.arguments[0]); }

Result<Value> jp_avg(const Call& call) {
  const Value& numbers = call.arguments[0];
  if (numbers.size() == 0) return Value();
  return number(total_of(numbers) / static_cast<double>(numbers.size()));
}

Result<Value> jp_contains(const Call& call) {
  const Value& within = call.arguments[0];
  const Value& wanted = call.arguments[1];
  if (within.is_string()) {
    return wanted.is_string() &&
           expr::find_text(within.as_string(), wanted.as_string()) != std::string_view::npos;
  }
  const auto items = within.items();
  return std::find(items.begin(), items.end(), wanted) != items.end();
}

Result<Value> jp_starts_with(const Call& call) {
  return call.arguments[0].as_string().starts_with(call.arguments[1].as_string());
}

Result<Value> jp_ends_with(const Call& call) {
  return call.arguments[0].as_string().ends_with(call.arguments[1].as_string());
}

Result<Value> jp_join(const Call& call) {
  std::string out;
  std::string_view separator;
  for (const Value& item : call.arguments[1].items()) {
    out.append(separator).append(item.as_string());
    separator = call.arguments[0].as_string();
    if (out.size() > expr::kMaxTextBytes) return expr::text_too_long();
  }
  return out;
}

Result<Value> jp_keys_or_values(const Call& call) {
  const auto part = call.name == "keys" ? &Member::key : &Member::value;
  std::vector<Value> items;
  items.reserve(call.arguments[0].size());
  for (const Member& member : call.arguments[0].members()) items.push_back(member.*part);
  return Value::take_array(items);
}

Result<Value> jp_length(const Call& call) {
  const Value& value = call.arguments[0];
  return value.is_string() ? expr::count_characters(value.as_string()) : value.size();
}

Result<Value> jp_min_or_max(const Call& call) {
  const auto items = call.arguments[0].items();
  if (items.empty()) return Value();
  return call.name == "min" ? *std::min_element(items.begin(), items.end(), comes_before)
                            : *std::max_element(items.begin(), items.end(), comes_before);
}

Result<Value> jp_merge(const Call& call) {
  std::vector<Member> members;
  for (const Value& object : call.arguments) {
    members.insert(members.end(), object.members().begin(), object.members().end());
  }
  return Value::take_map(members);
}

Result<Value> jp_not_null(const Call& call) {
  for (const Value& argument : call.arguments) {
    if (!argument.is_null()) return argument;
  }
  return Value();
}

Result<Value> jp_reverse(const Call& call) {
  const Value& value = call.arguments[0];
  if (value.is_string()) return expr::reverse_characters(value.as_string());
  return Value::array(std::vector<Value>(value.items().rbegin(), value.items().rend()));
}

Result<Value> jp_sort(const Call& call) {
  std::vector<Value> items(call.arguments[0].items().begin(), call.arguments[0].items().end());
  std::stable_sort(items.begin(), items.end(), comes_before);
  return Value::take_array(items);
}

Result<Value> jp_to_array(const Call& call) {
  return call.arguments[0].is_array() ? call.arguments[0] : Value::array({call.arguments[0]});
}

Result<Value> jp_to_number(const Call& call) {
  if (call.arguments[0].is_number()) return call.arguments[0];
  const auto parsed = expr::parse_real(call.arguments[0].as_string());
  return parsed && std::isfinite(*parsed) ? number(*parsed) : Value();
}

Result<Value> jp_to_string(const Call& call) {
  if (call.arguments[0].is_string()) return call.arguments[0];
  return escape_as_go(to_json(call.arguments[0]));
}

}  // namespace

std::string escape_as_go(std::string_view json) {
  std::string out;
  out.reserve(json.size());
  while (!json.empty()) {
    const char32_t character = expr::take_character(json);
    if (std::u32string_view(U"<>&\u2028\u2029").contains(character)) {
      out += fmt::format("\\u{:04x}", static_cast<std::uint32_t>(character));
    } else {
      expr::append_character(out, character);
    }
  }
  return out;
}

std::span<const Function> standard_functions() {
  constexpr Types kOrdered = kNumberArray | kStringArray;
  // Those without a `call` take an expression, so the evaluator runs them itself.
  static const std::vector<Function> kFunctions = {
      {"abs", {kNumber}, jp_abs, nullptr, kNumber},
      {"avg", {kNumberArray}, jp_avg, nullptr, kNumber},
      {"ceil", {kNumber}, jp_ceil, nullptr, kNumber},
      {"contains", {kArray | kString, kAny}, jp_contains, nullptr, kBoolean},
      {"ends_with", {kString, kString}, jp_ends_with, nullptr, kBoolean},
      {"floor", {kNumber}, jp_floor, nullptr, kNumber},
      {"join", {kString, kStringArray}, jp_join, nullptr, kString},
      {"keys", {kObject}, jp_keys_or_values, nullptr, kStringArray},
      {"length", {kString | kArray | kObject}, jp_length, nullptr, kNumber},
      {"map", {kReference, kArray}, nullptr, nullptr, kArray},
      {"max", {kOrdered}, jp_min_or_max, nullptr, kNumber | kString},
      {"max_by", {kArray, kReference}},
      {"merge", {kObject}, jp_merge, nullptr, kObject, {}, true},
      {"min", {kOrdered}, jp_min_or_max, nullptr, kNumber | kString},
      {"min_by", {kArray, kReference}},
      {"not_null", {kAny}, jp_not_null, nullptr, kAny, {}, true},
      {"reverse", {kArray | kString}, jp_reverse, nullptr, kArray | kString},
      {"sort", {kOrdered}, jp_sort, nullptr, kArray},
      {"sort_by", {kArray, kReference}, nullptr, nullptr, kArray},
      {"starts_with", {kString, kString}, jp_starts_with, nullptr, kBoolean},
      {"sum", {kNumberArray}, jp_sum, nullptr, kNumber},
      {"to_array", {kAny}, jp_to_array, nullptr, kArray},
      {"to_number", {kAny}, jp_to_number, nullptr, kNumber},
      {"to_string", {kAny}, jp_to_string, nullptr, kString},
      {"type", {kAny}, jp_type, nullptr, kString},
      {"values", {kObject}, jp_keys_or_values, nullptr, kArray},
  };
  return kFunctions;
}

}  // namespace keelson::jmespath

#include <algorithm>
#include <array>
#include <cmath>

#include "keelson/expr/strings.h"

#include "src/expr/jmespath/program.h"

namespace keelson::jmespath {
namespace {

constexpr std::size_t kMaxShownBytes = 200;

struct TypeName {
  Types type;
  std::string_view name;
};

constexpr auto kTypeNames = std::to_array<TypeName>({
    {kAny, "any"},
    {kNull, "null"},
    {kBoolean, "bool"},
    {kString, "string"},
    {kNumber, "number"},
    {kArray, "array"},
    {kObject, "object"},
    {kNumberArray, "array[number]"},
    {kStringArray, "array[string]"},
    {kReference, "expref"},
});

std::string list_types(Types types, std::string_view separator) {
  std::string out;
  for (const auto& [type, name] : kTypeNames) {
    if ((types & type) != type) continue;
    out.append(out.empty() ? "" : separator).append(name);
    types ^= type;
  }
  return out;
}

// As Go's %v, which Kyverno's messages use.
void append_plainly(std::string& out, const Value& value) {
  if (value.is_null()) out += "<nil>";
  if (value.is_bool()) out += value.as_bool() ? "true" : "false";
  if (value.is_number()) out += expr::format_real(value.as_real());
  out += value.as_string().substr(0, kMaxShownBytes);
  if (!value.is_array() && !value.is_map()) return;
  out += value.is_map() ? "map[" : "[";
  for (std::size_t i = 0; i < value.size() && out.size() < kMaxShownBytes; ++i) {
    if (i > 0) out += ' ';
    if (value.is_map()) out.append(value.members()[i].name()).append(":");
    append_plainly(out, value.is_map() ? value.members()[i].value : value.items()[i]);
  }
  out += ']';
}

bool all_are(const Value& array, bool (Value::*is)() const) {
  const auto items = array.items();
  return std::all_of(items.begin(), items.end(), [is](const Value& item) { return (item.*is)(); });
}

}  // namespace

Value number(double amount) {
  constexpr double kLargestExact = 1ULL << 53U;
  if (std::abs(amount) > kLargestExact || std::trunc(amount) != amount) return amount;
  return static_cast<std::int64_t>(amount);
}

bool comes_before(const Value& left, const Value& right) {
  if (left.is_string()) return left.as_string() < right.as_string();
  if (left.is_integer() && right.is_integer()) return left.as_integer() < right.as_integer();
  return left.as_real() < right.as_real();
}

Error invalid_type(std::string_view argument, Types accepted) {
  return fail("Invalid type for: {}, expected: []jmespath.JpType{{\"{}\"}}", argument,
              list_types(accepted, "\", \""));
}

Result<> check_argument(const Value& argument, Types accepted) {
  // In the order of Value::Kind.
  constexpr std::array kTypeOfKind = {kNull, kBoolean, kNumber, kNumber, kString, kArray, kObject};
  if ((accepted & kTypeOfKind[std::to_underlying(argument.kind())]) != 0) return {};
  if (argument.is_array()) {
    if ((accepted & kNumberArray) != 0 && all_are(argument, &Value::is_number)) return {};
    if ((accepted & kStringArray) != 0 && all_are(argument, &Value::is_string)) return {};
  }
  std::string shown;
  append_plainly(shown, argument);
  return invalid_type(shown, accepted);
}

Result<> check_call(const Node& call) {
  if (call.function == nullptr) return fail("unknown function: {}", call.value.as_string());
  const std::size_t wanted = call.function->parameters.size();
  if (call.function->variadic) {
    if (call.children.size() < wanted) return fail("Invalid arity.");
  } else if (wanted > 0 && call.children.size() != wanted) {
    // Kyverno ignores the arguments of a function that takes none.
    return fail("incorrect number of args");
  }
  return {};
}

std::string signature(const Function& function) {
  std::string parameters;
  for (const Types types : function.parameters) {
    parameters.append(parameters.empty() ? "" : ", ").append(list_types(types, "|"));
  }
  return fmt::format("{}({}{}) {}", function.name, parameters, function.variadic ? "..." : "",
                     list_types(function.result, "|"));
}

}  // namespace keelson::jmespath

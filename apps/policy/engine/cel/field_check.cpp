#include "apps/policy/engine/cel/field_check.h"

#include <algorithm>

#include "keelson/expr/cel.h"
#include "keelson/expr/cel_admission.h"

namespace keelson::policy {

std::vector<std::string> check_fields(const Field& cel, const Resource& resource,
                                      const Value& openapi) {
  std::vector<std::string> warnings;
  cel::Declarations declared = cel::admission_declarations();
  const std::optional<cel::Type> object = cel::declare_kind(resource, openapi, declared);
  if (!object) return warnings;
  declared.variables["object"] = declared.variables["oldObject"] = *object;
  const auto check = [&](const Field& expression) {
    if (expression.text().empty()) return cel::Type();
    const Result<cel::Type> type = cel::check_types(expression.text(), declared);
    if (!type && type.error().reason() != cel::kLimitExceeded) {
      std::string text = cel::type_warning(resource, expression.text(), type.error());
      // A warning is an HTTP header, and so one line.
      std::ranges::replace(text, '\n', ';');
      warnings.push_back(fmt::format("{}:{};", expression.path(), text));
    }
    return type.value_or(cel::Type());
  };
  for (const Field& variable : cel["variables"].items()) {
    cel::Type type = check(variable["expression"]);
    declared.objects["variables"][variable["name"].text()] = std::move(type);
  }
  for (const Field& validation : cel["expressions"].items()) {
    check(validation["expression"]);
    check(validation["messageExpression"]);
  }
  return warnings;
}

}  // namespace keelson::policy

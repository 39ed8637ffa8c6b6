#include "apps/policy/engine/cel/field_check.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/expr/cel.h"

#include "apps/policy/engine/cel/declarations.h"

namespace keelson::policy {
namespace {

// Declares the object types that a schema leads to.
class SchemaTypes {
 public:
  SchemaTypes(const Value& schemas, cel::Declarations& declared)
      : schemas_(schemas), declared_(declared) {}

  cel::Type named(std::string_view name) {
    if (declared_.objects.contains(name)) return {std::string(name)};
    return type_of(schemas_[name], std::string(name));
  }

 private:
  // What a schema leaves open is `dyn`, such as a quantity, a time or a map with unknown fields.
  cel::Type type_of(const Value& schema, const std::string& name) {
    const Value& reference = schema.contains("allOf") ? schema["allOf"][std::size_t{0}] : schema;
    if (const std::string_view path = reference["$ref"].as_string(); !path.empty()) {
      return named(path.substr(path.rfind('/') + 1));
    }
    const std::string_view type = schema["type"].as_string();
    if (type == "boolean") return {"bool"};
    if (type == "integer") return {"int"};
    if (type == "string" && !schema.contains("format")) return {"string"};
    if (type == "array") return {"list", {type_of(schema["items"], name + ".item")}};
    if (const Value& values = schema["additionalProperties"]; values.is_map()) {
      return {"map", {{"string"}, type_of(values, name + ".value")}};
    }
    if (schema["properties"].size() == 0 ||
        schema["x-kubernetes-preserve-unknown-fields"].as_bool()) {
      return {};
    }
    // It is declared before its fields, since a schema may refer to itself.
    cel::Declarations::Types& fields = declared_.objects[name];
    for (const Member& field : schema["properties"].members()) {
      fields.emplace(field.name(), type_of(field.value, fmt::format("{}.{}", name, field.name())));
    }
    return {name};
  }

  const Value& schemas_;
  cel::Declarations& declared_;
};

// The fault on one line, since a warning is an HTTP header. As in cel-go, the place of a field is
// the dot before it.
std::string as_warning_text(std::string_view expression, const Error& error) {
  std::string_view before = expression.substr(0, static_cast<std::size_t>(error.code()));
  if (before.ends_with('.')) before.remove_suffix(1);
  const std::size_t start = before.rfind('\n') + 1;
  const std::size_t column = before.size() - start;
  const std::string_view told = split(error.message(), '\n').front();
  return fmt::format("{}:{}:{}; | {}; | {}^;", std::ranges::count(before, '\n') + 1, column + 1,
                     told.substr(told.find(' ')), split(expression.substr(start), '\n').front(),
                     std::string(column, '.'));
}

}  // namespace

std::vector<std::string> check_fields(const Field& cel, const Resource& resource,
                                      const Value& openapi) {
  const Value& schemas = openapi.at({"components", "schemas"});
  const Value kind = Value::map(
      {{"group", resource.group}, {"version", resource.version}, {"kind", resource.kind}});
  const auto root = std::ranges::find_if(schemas.members(), [&](const Member& schema) {
    return std::ranges::count(schema.value["x-kubernetes-group-version-kind"].items(), kind) > 0;
  });
  std::vector<std::string> warnings;
  if (root == schemas.members().end()) return warnings;
  cel::Declarations declared = kubernetes_declarations(RuleType::validate);
  const cel::Type object = SchemaTypes(schemas, declared).named(root->name());
  declared.variables["object"] = declared.variables["oldObject"] = object;
  const auto check = [&](const Field& expression) {
    if (expression.text().empty()) return cel::Type();
    const Result<cel::Type> type = cel::check_types(expression.text(), declared);
    if (!type && type.error().reason() != cel::kLimitExceeded) {
      warnings.push_back(fmt::format("{}:{}/{}, Kind={}: ERROR: <input>:{}", expression.path(),
                                     resource.group, resource.version, resource.kind,
                                     as_warning_text(expression.text(), type.error())));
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

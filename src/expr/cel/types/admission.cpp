#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/expr/cel_admission.h"
#include "keelson/expr/strings.h"

namespace keelson::cel {
namespace {

constexpr auto kRequestTypes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"kubernetes.AdmissionRequest",
     "kind kubernetes.GroupVersionKind; requestKind kubernetes.GroupVersionKind;"
     "resource kubernetes.GroupVersionResource; requestResource kubernetes.GroupVersionResource;"
     "subResource string; requestSubResource string; name string; namespace string;"
     "operation string; userInfo kubernetes.UserInfo; dryRun bool; options dyn"},
    {"kubernetes.GroupVersionKind", "group string; version string; kind string"},
    {"kubernetes.GroupVersionResource", "group string; version string; resource string"},
    {"kubernetes.UserInfo",
     "username string; uid string; groups list(string); extra map(string, list(string))"},
    {"kubernetes.Namespace",
     "metadata kubernetes.NamespaceMetadata; spec kubernetes.NamespaceSpec;"
     "status kubernetes.NamespaceStatus"},
    {"kubernetes.NamespaceMetadata",
     "name string; generateName string; namespace string; UID string; resourceVersion string;"
     "labels map(string, string); annotations map(string, string); finalizers list(string);"
     "creationTimestamp timestamp; deletionTimestamp timestamp; generation int;"
     "deletionGracePeriodSeconds int"},
    {"kubernetes.NamespaceSpec", "finalizers list(string)"},
    {"kubernetes.NamespaceStatus", "phase string; conditions list(kubernetes.NamespaceCondition)"},
    {"kubernetes.NamespaceCondition",
     "type string; status string; reason string; message string; lastTransitionTime timestamp"},
});

constexpr std::string_view kAuthorizerSignatures = R"(
.serviceAccount(Authorizer, string, string) Authorizer
.path(Authorizer, string) PathCheck
.group(Authorizer, string) GroupCheck
.resource(GroupCheck, string) ResourceCheck
.subresource|.namespace|.name|.fieldSelector|.labelSelector(ResourceCheck, string) ResourceCheck
.check($, string) Decision for PathCheck ResourceCheck
.allowed|.errored(Decision) bool
.reason|.error(Decision) string
)";

// How an expression names a field such as "max-age".
std::string escaped_field(std::string name) {
  constexpr auto kEscapes = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"__", "__underscores__"}, {".", "__dot__"}, {"-", "__dash__"}, {"/", "__slash__"}});
  for (const auto& [plain, escape] : kEscapes)
    name = expr::replace_text(name, plain, escape).value_or(name);
  return name;
}

bool is_reserved_field(std::string_view name) {
  constexpr std::string_view kWords =
      " as break const continue else false for function if import in let loop namespace null "
      "package return true var void while ";
  return kWords.contains(fmt::format(" {} ", name));
}

Type type_of_string(std::string_view format) {
  if (format == "int-or-string") return {};
  if (format == "byte") return {"bytes"};
  if (format == "duration") return {"duration"};
  return {format == "date" || format == "date-time" ? "timestamp" : "string"};
}

// Declares the object types that a schema leads to.
class SchemaTypes {
 public:
  SchemaTypes(const Value& schemas, Declarations& declared)
      : schemas_(schemas), declared_(declared) {}

  Type named(std::string_view name, std::size_t depth = 0) {
    if (declared_.objects.contains(name)) return {std::string(name)};
    return type_of(schemas_[name], std::string(name), depth);
  }

 private:
  // References may form a circle that passes through no object.
  static constexpr std::size_t kDeepest = 200;

  Type type_of(const Value& schema, const std::string& name, std::size_t depth) {
    if (++depth > kDeepest) return {};
    const Value& reference = schema.contains("$ref") ? schema : schema["allOf"][std::size_t{0}];
    if (const std::string_view path = reference["$ref"].as_string(); !path.empty()) {
      return named(path.substr(path.rfind('/') + 1), depth);
    }
    const std::string_view type = schema["type"].as_string();
    if (type == "boolean") return {"bool"};
    if (type == "integer") return {"int"};
    if (type == "number") return {"double"};
    if (type == "string") return type_of_string(schema["format"].as_string());
    if (type == "array") return {"list", {type_of(schema["items"], name + ".item", depth)}};
    if (const Value& values = schema["additionalProperties"]; values.is_map()) {
      return {"map", {{"string"}, type_of(values, name + ".value", depth)}};
    }
    if (schema["properties"].size() == 0 ||
        schema["x-kubernetes-preserve-unknown-fields"].as_bool()) {
      return {};
    }
    // It is declared before its fields, since a schema may refer to itself.
    Declarations::Types& fields = declared_.objects[name];
    for (const Member& field : schema["properties"].members()) {
      const Type own = type_of(field.value, fmt::format("{}.{}", name, field.name()), depth);
      fields.emplace(field.name(), own);
      fields.emplace(is_reserved_field(field.name()) ? fmt::format("__{}__", field.name())
                                                     : escaped_field(std::string(field.name())),
                     own);
    }
    return {name};
  }

  const Value& schemas_;
  Declarations& declared_;
};

// The checker points at a name. cel-go points at the bracket after a function's, and at the dot
// before a field's.
std::size_t offset_in_cel_go(std::string_view expression, std::size_t offset) {
  const std::size_t end = expression.find_first_not_of(
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_", offset);
  if (end != std::string_view::npos && expression[end] == '(') return end;
  const std::string_view before = expression.substr(0, offset);
  if (before.ends_with(".?")) return offset - 2;
  return before.ends_with('.') ? offset - 1 : offset;
}

}  // namespace

Declarations request_declarations() {
  Declarations declared{.variables = Declarations::parse_types(
                            "object dyn; oldObject dyn; request kubernetes.AdmissionRequest;"
                            "namespaceObject kubernetes.Namespace; variables variables")};
  declared.objects["variables"] = {};
  for (const auto& [name, fields] : kRequestTypes)
    declared.objects.emplace(name, Declarations::parse_types(fields));
  return declared;
}

Declarations admission_declarations() {
  Declarations declared = request_declarations();
  declared.variables.merge(Declarations::parse_types(
      "params dyn; authorizer Authorizer; authorizer.requestResource ResourceCheck"));
  declared.add_functions(kAuthorizerSignatures);
  return declared;
}

std::optional<Type> declare_kind(const Resource& resource, const Value& openapi,
                                 Declarations& declared) {
  const Value& schemas = openapi.at({"components", "schemas"});
  const Value kind = Value::map(
      {{"group", resource.group}, {"version", resource.version}, {"kind", resource.kind}});
  const auto root = std::ranges::find_if(schemas.members(), [&](const Member& schema) {
    return std::ranges::count(schema.value["x-kubernetes-group-version-kind"].items(), kind) > 0;
  });
  if (root == schemas.members().end()) return std::nullopt;
  return SchemaTypes(schemas, declared).named(root->name());
}

Type variable_type(Type type) {
  if (type.name == "optional_type" || type.name.contains('.')) return {};
  for (Type& parameter : type.parameters) parameter = variable_type(parameter);
  return type;
}

std::string type_warning(const Resource& resource, std::string_view expression,
                         const Error& fault) {
  const std::string_view before =
      expression.substr(0, offset_in_cel_go(expression, static_cast<std::size_t>(fault.code())));
  const std::size_t start = before.rfind('\n') + 1;
  const std::size_t column = expr::count_characters(before.substr(start));
  std::string_view cause = split(fault.message(), '\n').front();
  cause.remove_prefix(cause.find(' ') + 1);
  return fmt::format("{}/{}, Kind={}: ERROR: <input>:{}:{}: {}{}\n | {}\n | {}^", resource.group,
                     resource.version, resource.kind, std::ranges::count(before, '\n') + 1,
                     column + 1, cause,
                     cause.starts_with("undeclared reference") ? " (in container '')" : "",
                     split(expression.substr(start), '\n').front(), std::string(column, '.'));
}

}  // namespace keelson::cel

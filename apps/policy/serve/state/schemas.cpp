#include "apps/policy/serve/state/schemas.h"

#include <algorithm>
#include <array>

#include "apps/policy/engine/cel/cel_shapes.h"
#include "apps/policy/engine/classic/shapes.h"
#include "apps/policy/engine/rewrite.h"
#include "apps/policy/serve/state/field_descriptions.h"

namespace keelson::policy::serve {
namespace {

// What the compilers' shapes do not spell out.
constexpr auto kFurtherShapes = std::to_array<Shape>({
    {"podSecurity", "level:baseline|restricted|privileged version:text exclude:[control]"},
    {"control", "controlName:text! images:[text] restrictedField:text values:[any]"},
    {"GlobalContextEntry", "kubernetesResource:watched apiCall:polled projections:[projection]"},
    {"watched", "group:text version:text! resource:text! namespace:text"},
    {"polled",
     "urlPath:text method:GET|POST data:[map] service:map refreshInterval:text retryLimit:number"},
    {"projection", "name:text! jmesPath:text!"},
    {"classicStatus", "conditions:[map] autogen:map rulecount:map validatingadmissionpolicy:map"},
    {"celStatus", "conditions:[map] conditionStatus:map autogen:map generated:flag"},
    {"scheduledStatus", "conditions:[map] lastExecutionTime:text"},
    {"entryStatus", "conditions:[map] lastRefreshTime:text"},
    {"report", "scope:map summary:map results:[result]"},
    {"result",
     "policy:text rule:text result:pass|fail|warn|error|skip message:text source:text scored:flag "
     "category:text severity:text properties:{text} timestamp:map"},
});

constexpr std::string_view kKeepsUnknownFields = "x-kubernetes-preserve-unknown-fields";

// The choices are no `enum`, so that keelson's refusal names them and a later release can add some.
std::string choices_in_words(std::string_view type) {
  if (type.starts_with('[') && type.contains('|')) type = type.substr(1, type.size() - 2);
  if (type.contains('|')) return fmt::format(" ({})", replace_all(type, "|", ", "));
  return type == "unsupported" ? " (not supported)" : "";
}

// OpenAPI's name for the type, or nothing unless it is a scalar.
std::string_view scalar_type(std::string_view type) {
  if (type == "flag") return "boolean";
  if (type == "number") return "number";
  return type == "text" || (type.contains('|') && !type.starts_with('[')) ? "string" : "";
}

// Turns shapes into schemas.
class SchemaWriter {
 public:
  explicit SchemaWriter(std::span<const Shape> shapes) : shapes_(shapes) {}

  Value properties(std::string_view parent, std::string_view shape) {
    // A shape that contains itself is spelled out once.
    if (std::ranges::count(shapes_, shape, &Shape::name) == 0 ||
        std::ranges::count(entered_, shape) > 0) {
      return {};
    }
    entered_.push_back(shape);
    Value all = Value::map();
    for (auto [name, type] : fields_of(shape, shapes_)) {
      if (name == "...") continue;
      const bool is_required = type.ends_with('!');
      // Of a list and a map that say the same, the map is the usual form.
      type = type.substr(0, type.find('!')).substr(type.find('/') + 1);
      all = all.with(
          name, field(name, type)
                    .with("description",
                          fmt::format("{}{}{}", field_description(parent, name),
                                      is_required ? " Required." : "", choices_in_words(type))));
    }
    entered_.pop_back();
    return all;
  }

 private:
  Value field(std::string_view name, std::string_view type) {
    if (name == "cel" && type == "map") return SchemaWriter(cel_shapes()).field(name, "classic");
    if (name == "podSecurity" && type.contains("map")) {
      return SchemaWriter(kFurtherShapes).field(name, type == "map" ? name : "[control]");
    }
    // `kubectl explain` shows the rest well without a type, and so nothing is pruned from them.
    if (const std::string_view scalar = scalar_type(type); !scalar.empty()) {
      return Value::map({{"type", scalar}, {"nullable", true}});
    }
    if (type == "{text}") {
      return Value::map(
          {{"type", "object"}, {"nullable", true}, {"additionalProperties", field(name, "text")}});
    }
    Value open = Value::map({{kKeepsUnknownFields, true}, {"nullable", true}});
    if (type.starts_with('['))
      return open.with("items", field(name, type.substr(1, type.size() - 2)));
    const Value inner = properties(name, type);
    return inner.is_null() ? open : open.with("properties", inner);
  }

  std::span<const Shape> shapes_;
  std::vector<std::string_view> entered_;
};

Value spec_properties(const CustomKind& kind, std::string_view family) {
  if (kind.role == CustomKind::Role::global_entry) {
    return SchemaWriter(kFurtherShapes).properties("spec", family);
  }
  const bool is_classic = kind.group == "kyverno.io";
  const std::span<const Shape> shapes = is_classic ? classic_shapes() : cel_shapes();
  std::string_view document = family;
  if (is_classic) document = kind.role == CustomKind::Role::exception ? "exception" : "policy";
  if (family.contains("Cleanup")) document = "cleanup";
  Value spec = SchemaWriter(shapes).properties("", document)["spec"]["properties"];
  if (document != "policy") return spec;
  // The table that kubectl prints shows these two.
  for (const std::string_view name : {"admission", "background"}) {
    spec = spec.with(name, Value::map({{"type", "boolean"},
                                       {"default", true},
                                       {"description", field_description("spec", name)}}));
  }
  return spec;
}

std::string_view status_shape(const CustomKind& kind) {
  if (kind.role == CustomKind::Role::exception) return {};
  if (kind.role == CustomKind::Role::global_entry) return "entryStatus";
  if (kind.kind.contains("Deleting") || kind.kind.contains("Cleanup")) return "scheduledStatus";
  return kind.group == "kyverno.io" ? "classicStatus" : "celStatus";
}

Value open_object(std::string_view name, const Value& properties) {
  const Value object = Value::map({{"type", "object"},
                                   {kKeepsUnknownFields, true},
                                   {"description", field_description("", name)}});
  return properties.is_null() ? object : object.with("properties", properties);
}

}  // namespace

Value schema_of(const CustomKind& kind) {
  std::string_view family = kind.kind;
  if (family.starts_with("Namespaced")) family.remove_prefix(std::string_view("Namespaced").size());
  SchemaWriter further(kFurtherShapes);
  if (kind.role == CustomKind::Role::report) {
    return open_object(family, further.properties("", "report"));
  }
  const Value properties = Value::map(
      {{"spec", open_object("spec", spec_properties(kind, family))},
       {"status", open_object("status", further.properties("status", status_shape(kind)))}});
  return open_object(family, properties)
      .without(kKeepsUnknownFields)
      .with("required", Value::array({"spec"}));
}

}  // namespace keelson::policy::serve

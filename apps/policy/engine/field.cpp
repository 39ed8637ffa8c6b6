#include "apps/policy/engine/field.h"

#include <algorithm>
#include <map>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/policy.h"

namespace keelson::policy {
namespace {

void collect_fields(std::string_view name, std::span<const Shape> shapes, FieldTypes& types) {
  const auto shape = std::ranges::find(shapes, name, &Shape::name);
  if (shape == shapes.end()) fatal(fmt::format("there is no shape {}", name));
  for (const std::string_view entry : split(shape->fields, ' ')) {
    const std::size_t colon = entry.find(':');
    if (entry.starts_with('+')) {
      collect_fields(entry.substr(1), shapes, types);
    } else {
      types.emplace(entry.substr(0, colon), entry.substr(colon + 1));
    }
  }
}

Result<> expect_type(const Field& field, bool fits, std::string_view wanted) {
  if (fits) return {};
  return field.fault(fmt::format("must be {}, not {}", wanted, type_name(field.value())));
}

Result<> check_fields(const Field& field, std::string_view shape, std::span<const Shape> shapes,
                      std::vector<Error>* ignored) {
  KEELSON_CHECK(expect_type(field, field.value().is_map(), "a map"));
  FieldTypes types = fields_of(shape, shapes);
  for (const Member& member : field.value().members()) {
    if (member.name() != "..." && types.contains(member.name())) continue;
    if (!types.contains("...")) return field[member.name()].fault("unknown field");
    if (ignored != nullptr)
      ignored->push_back(field[member.name()].fault("unknown field, ignored"));
  }
  types.erase("...");
  for (auto [name, type] : types) {
    if (type.ends_with('!')) {
      if (field.value()[name].is_null()) return field[name].fault("is required");
      type.remove_suffix(1);
    }
    if (field.value().contains(name))
      KEELSON_CHECK(check_shape(field[name], type, shapes, ignored));
  }
  return {};
}

Result<> check_contents(const Field& field, std::string_view type, std::span<const Shape> shapes,
                        std::vector<Error>* ignored) {
  const bool list = type.starts_with('[');
  const Value& value = field.value();
  KEELSON_CHECK(
      expect_type(field, list ? value.is_array() : value.is_map(), list ? "a list" : "a map"));
  const std::string_view inner = type.substr(1, type.size() - 2);
  for (const Field& item : field.items()) {
    if (!item) return item.fault("is empty");
    KEELSON_CHECK(check_shape(item, inner, shapes, ignored));
  }
  for (const Member& member : value.members()) {
    KEELSON_CHECK(check_shape(field[member.name()], inner, shapes));
  }
  return {};
}

}  // namespace

std::vector<std::string> Field::texts() const {
  std::vector<std::string> texts;
  for (const Value& item : value_.items()) texts.emplace_back(item.as_string());
  return texts;
}

Field Field::operator[](std::string_view key) const {
  return Field(value_[key], fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key));
}

std::vector<Field> Field::items() const {
  std::vector<Field> fields;
  for (const Value& item : value_.items()) {
    fields.emplace_back(item, fmt::format("{}[{}]", path_, fields.size()));
  }
  return fields;
}

Error Field::fault(std::string_view problem, std::string_view reason) const {
  const Error error{std::string(problem), reason};
  return path_.empty() ? error : error.within(path_);
}

std::vector<std::string> fault_path(const Error& error) {
  std::string path = error.message().substr(0, error.message().find(": "));
  std::erase(path, ']');
  std::ranges::replace(path, '[', '.');
  const std::vector<std::string_view> steps = split(path, '.');
  return {steps.begin(), steps.end()};
}

FieldTypes fields_of(std::string_view shape, std::span<const Shape> shapes) {
  FieldTypes types;
  collect_fields(shape, shapes, types);
  return types;
}

Result<> check_shape(const Field& field, std::string_view type, std::span<const Shape> shapes,
                     std::vector<Error>* ignored) {
  const Value& value = field.value();
  if (value.is_null() || type == "any") return {};
  if (const std::size_t slash = type.find('/'); slash != std::string_view::npos) {
    type = value.is_array() ? type.substr(0, slash) : type.substr(slash + 1);
  }
  if (type == "unsupported") return field.fault("is not supported", kUnsupported);
  if (type == "text") return expect_type(field, value.is_string(), "a string");
  if (type == "flag") return expect_type(field, value.is_bool(), "true or false");
  if (type == "number") return expect_type(field, value.is_number(), "a number");
  if (type == "map") return expect_type(field, value.is_map(), "a map");
  if (type.starts_with('[') || type.starts_with('{'))
    return check_contents(field, type, shapes, ignored);
  if (!type.contains('|')) return check_fields(field, type, shapes, ignored);
  if (std::ranges::count(split(type, '|'), value.as_string()) > 0) return {};
  return field.fault(fmt::format("must be one of {}", type));
}

Value respelled(const Value& value, std::string_view type, std::span<const Shape> shapes) {
  if (type.ends_with('!')) type.remove_suffix(1);
  if (type == "text" && (value.is_number() || value.is_bool())) return to_json(value);
  if (type.starts_with('[') && value.is_array()) {
    std::vector<Value> items;
    for (const Value& item : value.items()) {
      items.push_back(respelled(item, type.substr(1, type.size() - 2), shapes));
    }
    return Value::take_array(items);
  }
  if (!value.is_map() || std::ranges::count(shapes, type, &Shape::name) == 0) return value;
  FieldTypes types = fields_of(type, shapes);
  std::vector<Member> members(value.members().begin(), value.members().end());
  for (Member& member : members) {
    const auto known = std::ranges::find_if(
        types, [&](const auto& one) { return equal_ignoring_case(one.first, member.name()); });
    if (known == types.end()) continue;
    member = {known->first, respelled(member.value, known->second, shapes)};
  }
  return Value::take_map(members);
}

}  // namespace keelson::policy

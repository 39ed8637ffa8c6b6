#include "apps/policy/offline/values_file.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/go_text.h"
#include "apps/policy/engine/rewrite.h"
#include "apps/policy/offline/files.h"

namespace keelson::policy {
namespace {

constexpr auto kValuesShapes = std::to_array<Shape>({
    {"file", "apiVersion:text kind:text metadata:map"},
    {"values",
     "+file globalValues:map policies:[policy] namespaceSelector:[selector] namespaces:[map] "
     "subresources:[subresource]"},
    {"policy", "name:text! resources:[resource] rules:[rule]"},
    {"resource", "name:text values:map"},
    {"rule", "name:text! values:map foreachValues:{[any]}"},
    {"selector", "name:text labels:map"},
    {"subresource", "subresource:described! parentResource:described!"},
    {"described", "name:text group:text version:text kind:text ..."},
    {"user",
     "+file roles:[text] clusterRoles:[text] userInfo:identity synchronize:flag dryRun:flag"},
    {"identity", "username:text uid:text groups:[text] extra:map"},
});

// The name's dots nest, but for those between quotation marks: a."b.c".
Value nest(std::string_view name, Value value) {
  std::vector<std::string> keys(1);
  bool quoted = false;
  for (const char c : name) {
    if (c == '"') {
      quoted = !quoted;
    } else if (c == '.' && !quoted && keys.size() < kMaxDepth) {
      keys.emplace_back();
    } else {
      keys.back() += c;
    }
  }
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) value = Value::map({{*key, value}});
  return value;
}

Value add_variables(Value variables, const Value& by_name) {
  for (const Member& member : by_name.members()) {
    variables = overlay(variables, nest(member.name(), member.value));
  }
  return variables;
}

Value rule_values(const Value& rule) {
  Value variables = add_variables({}, rule["values"]);
  // As in Kyverno, every element of a foreach gets the first of the foreachValues.
  for (const Member& member : rule["foreachValues"].members()) {
    variables = overlay(variables, nest(member.name(), member.value[std::size_t{0}]));
  }
  return variables;
}

Value namespaces_by_name(const Value& values) {
  std::vector<Member> members;
  const auto add = [&](const Value& object) {
    members.push_back({name_of(object), object.with("apiVersion", "v1").with("kind", "Namespace")});
  };
  for (const Value& entry : values["namespaceSelector"].items()) {
    // Kyverno reads `enabled: true` as the label's text.
    Value labels;
    for (const Member& label : entry["labels"].members()) {
      labels = labels.with(label.name(), label.value.is_null() ? "" : go_print(label.value));
    }
    add(Value::map({{"metadata", entry.with("labels", labels)}}));
  }
  for (const Value& object : values["namespaces"].items()) add(object);
  return Value::take_map(members);
}

Resource resource_of(const Value& described) {
  const auto text = [&](std::string_view key) { return std::string(described[key].as_string()); };
  return {text("group"), text("version"), text("name"), text("kind")};
}

}  // namespace

Result<ValuesFile> ValuesFile::parse(const Field& values) {
  const Value file = respelled(values.value(), "values", kValuesShapes);
  KEELSON_CHECK(check_shape(values.holding(file), "values", kValuesShapes));
  ValuesFile parsed;
  parsed.global_ = add_variables({}, file["globalValues"]);
  for (const Value& policy : file["policies"].items()) {
    PolicyValues& own = parsed.policies_[std::string(policy["name"].as_string())];
    for (const Value& resource : policy["resources"].items()) {
      Value& given = own.resources[std::string(resource["name"].as_string())];
      given = add_variables(given, resource["values"]);
    }
    for (const Value& rule : policy["rules"].items()) {
      const std::string_view name = rule["name"].as_string();
      if (!own.rules.contains(name)) own.rules = own.rules.with(name, rule_values(rule));
    }
  }
  parsed.namespaces_ = namespaces_by_name(file);
  parsed.subresources_ = file["subresources"];
  return parsed;
}

Result<ValuesFile> ValuesFile::load(const std::string& path) {
  KEELSON_TRY(const Document document, load_document(path));
  Result<ValuesFile> parsed = parse(Field(document.value));
  if (!parsed) return document.locate(parsed.error());
  return parsed;
}

Result<> ValuesFile::set(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == 0 || equals == std::string_view::npos) {
    return fail("--set takes name=value, not {}", quote(assignment));
  }
  const Value one = nest(trim(assignment.substr(0, equals)), trim(assignment.substr(equals + 1)));
  assigned_ = overlay(assigned_, one);
  return {};
}

Value ValuesFile::variables(std::string_view policy, std::string_view resource) const {
  Value variables = global_;
  const auto own = policies_.find(policy);
  if (own != policies_.end()) {
    const auto given = own->second.resources.find(resource);
    if (given != own->second.resources.end() && given->second.is_map()) {
      variables = overlay(variables, given->second);
    }
  }
  return assigned_.is_map() ? overlay(variables, assigned_) : variables;
}

Value ValuesFile::rule_variables(std::string_view policy) const {
  const auto own = policies_.find(policy);
  return own == policies_.end() ? Value() : own->second.rules;
}

Request ValuesFile::request_for(const Value& object) const {
  Request request = creation_of(object);
  for (const Value& entry : subresources_.items()) {
    const Resource own = resource_of(entry["subresource"]);
    if (own.kind != object["kind"].as_string()) continue;
    if (own.api_version() != object["apiVersion"].as_string()) continue;
    request.resource = resource_of(entry["parentResource"]);
    request.subresource = own.plural.substr(own.plural.find('/') + 1);
    break;
  }
  return request;
}

Result<Requester> load_requester(const std::string& path) {
  KEELSON_TRY(const Document document, load_document(path));
  const Field user(respelled(document.value, "user", kValuesShapes));
  if (const auto checked = check_shape(user, "user", kValuesShapes); !checked) {
    return document.locate(checked.error());
  }
  return Requester{user["userInfo"].value(), user["roles"].texts(), user["clusterRoles"].texts()};
}

}  // namespace keelson::policy

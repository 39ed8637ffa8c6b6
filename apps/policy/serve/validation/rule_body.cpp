#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/pattern/anchor.h"
#include "apps/policy/serve/validation/checks.h"

namespace keelson::policy::serve {
namespace {

constexpr auto kKyvernoOperators = std::to_array<std::string_view>(
    {"Equal", "Equals", "NotEqual", "NotEquals", "In", "AnyIn", "AllIn", "NotIn", "AnyNotIn",
     "AllNotIn", "GreaterThanOrEquals", "GreaterThan", "LessThanOrEquals", "LessThan",
     "DurationGreaterThanOrEquals", "DurationGreaterThan", "DurationLessThanOrEquals",
     "DurationLessThan"});

std::ptrdiff_t count_set(const Value& map, std::initializer_list<std::string_view> keys) {
  return std::ranges::count_if(keys, [&](std::string_view key) { return !map[key].is_null(); });
}

Result<> check_operators(const Value& conditions, std::string_view path) {
  for (const auto& [place, condition] : conditions_of(conditions)) {
    if (std::ranges::count(kKyvernoOperators, condition["operator"].as_string()) > 0) continue;
    std::vector<std::string> valid;
    std::ranges::transform(kKyvernoOperators, std::back_inserter(valid), &quote);
    return fail("{}{}.: entered value of `operator` is invalid. valid values: [{}]", path, place,
                join(valid, " "));
  }
  return {};
}

Result<> check_operation_names(const Value& value) {
  const std::string_view text = value.as_string();
  if (text.starts_with("{{") && text.ends_with("}}")) return {};
  const Value names = value.is_array() ? value : Value::array({value});
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string_view name = names[i].as_string();
    if (name == "CREATE" || name == "UPDATE" || name == "DELETE" || name == "CONNECT") continue;
    return fail(
        "value{}: unknown value '{}' found under the 'value' field. Only the following values are "
        "allowed: [CREATE, UPDATE, DELETE, CONNECT]",
        value.is_array() ? fmt::format("[{}]", i) : fmt::format(": {}", name), name);
  }
  return {};
}

Result<> check_conditions(const Value& conditions, std::string_view path) {
  for (const auto& [place, condition] : conditions_of(conditions)) {
    if (count_set(condition, {"key", "value", "operator"}) < 3) {
      return fail("{}{}.: entered value of `key`, `value` or `operator` is missing or misspelled",
                  path, place);
    }
    std::string key(condition["key"].as_string());
    std::erase(key, ' ');
    if (key != "{{request.operation}}") continue;
    const Result<> named = check_operation_names(condition["value"]);
    if (!named) return fail("{}{}.{}", path, place, named.error().message());
  }
  return check_operators(conditions, path);
}

Result<> check_loop_operators(const Value& owner, const std::string& path) {
  for (const Value& loop : owner["foreach"].items()) {
    KEELSON_CHECK(check_operators(loop["preconditions"], path + ".conditions"));
    KEELSON_CHECK(check_operators(loop["deny"]["conditions"], path + ".deny.conditions"));
    KEELSON_CHECK(check_loop_operators(loop, path));
  }
  return {};
}

bool describes_resources(const Value& filter) {
  return std::ranges::any_of(filter["resources"].members(),
                             [](const Member& member) { return !member.value.is_null(); });
}

// Each error begins with a path inside the rule.
Result<> check_selection(const Value& rule) {
  for (const std::string_view key : {"exclude", "match"}) {
    const Value& block = rule[key];
    if (block["any"].size() + block["all"].size() > 0 && describes_resources(block)) {
      return fail("{0}.: can't specify any/all together with {0} resources", key);
    }
  }
  std::vector<MatchFilter> filters = filters_of(rule["match"]);
  if (filters.size() > 1) filters.pop_back();
  if (!std::ranges::all_of(filters, describes_resources, &MatchFilter::value)) {
    return fail("match.resources.: match resources not specified");
  }
  KEELSON_CHECK(check_conditions(rule["preconditions"], "validate.preconditions"));
  KEELSON_CHECK(
      check_conditions(rule["validate"]["deny"]["conditions"], "validate.deny.conditions"));
  KEELSON_CHECK(check_loop_operators(rule["validate"], "validate.foreach"));
  return check_loop_operators(rule["mutate"], "mutate.foreach");
}

Result<> check_context_entry(const Value& entry) {
  const std::string_view name = entry["name"].as_string();
  if (name.empty()) return fail("a name is required for context entries");
  for (const std::string_view taken : {"images", "request", "serviceAccountName",
                                       "serviceAccountNamespace", "element", "elementIndex"}) {
    if (name.substr(0, name.find('.')) != taken) continue;
    return fail("entry name {} is invalid as it conflicts with a pre-defined variable {}", name,
                taken);
  }
  if (count_set(entry, {"configMap", "apiCall", "globalReference", "imageRegistry", "variable"}) !=
      1) {
    return fail(
        "exactly one of configMap or apiCall or imageRegistry or variable is required for context "
        "entries");
  }
  for (const std::string_view field : {"name", "namespace"}) {
    if (entry["configMap"].is_null() || !entry["configMap"][field].as_string().empty()) continue;
    return fail("a {} is required for configMap context entry", field);
  }
  if (!entry["apiCall"]["urlPath"].as_string().empty() && entry["apiCall"]["service"].is_map()) {
    return fail("a URLPath cannot be used for service API calls");
  }
  const Value& variable = entry["variable"];
  if (variable.is_null() || !variable["jmesPath"].as_string().empty()) return {};
  if (variable["value"].is_null()) {
    return fail("a variable must define a value or a jmesPath expression");
  }
  if (variable["default"].is_null()) return {};
  return fail("a variable must define a default value only when a jmesPath expression is defined");
}

Result<> check_context(const Value& rule) {
  for (const Value& entry : rule["context"].items()) {
    if (rule["validate"]["cel"].size() > 0) {
      return fail("context variables are not supported for CEL expressions in validate rules");
    }
    KEELSON_CHECK(check_context_entry(entry));
  }
  return {};
}

Result<> check_anchors(const Value& pattern, const std::string& path) {
  for (std::size_t i = 0; i < pattern.items().size(); ++i) {
    KEELSON_CHECK(check_anchors(pattern[i], fmt::format("{}{}/", path, i)));
  }
  for (const Member& member : pattern.members()) {
    const std::string at = fmt::format("{}/{}", path, member.name());
    const AnchorKind kind = parse_anchor(member.name()).kind;
    if (kind == AnchorKind::add_if_absent) {
      return fail("{}.: unsupported anchor {}", at, member.name());
    }
    if (kind == AnchorKind::existence && member.value.items().empty()) {
      return fail("{}.: existence anchor{}", at,
                  member.value.is_array() ? ": should have at least one value"
                                          : " should have value of type list");
    }
    KEELSON_CHECK(check_anchors(member.value, at));
  }
  return {};
}

Result<> check_parameters(const Value& cel) {
  const Value& kind = cel["paramKind"];
  const Value& reference = cel["paramRef"];
  for (const std::string_view field : {"apiVersion", "kind"}) {
    if (kind.is_null() || !kind[field].as_string().empty()) continue;
    return fail(".: cel.paramKind.{} is required", field);
  }
  if (reference.is_null()) return kind.is_null() ? Result<>() : fail(".: cel.paramRef is required");
  if (reference["name"].as_string().empty() == reference["selector"].is_null()) {
    return fail(".: one of cel.paramRef.name or cel.paramRef.selector must be set");
  }
  if (reference["parameterNotFoundAction"].is_null()) {
    return fail(".: cel.paramRef.parameterNotFoundAction is required");
  }
  return kind.is_null() ? fail(".: cel.paramKind is required") : Result<>();
}

// This and the next begin each error with a path inside the body.
Result<> check_validation(const Value& validate) {
  // Assert trees count, although Kyverno's message does not name them.
  const std::ptrdiff_t checks = count_set(validate, {"pattern", "anyPattern", "deny", "foreach",
                                                     "podSecurity", "cel", "manifests", "assert"});
  if (checks == 0) {
    return fail(".: one of pattern, anyPattern, deny, foreach, cel must be specified");
  }
  if (checks > (validate.contains("assert") ? 2 : 1)) {
    return fail(".: only one of pattern, anyPattern, deny, foreach, cel can be specified");
  }
  KEELSON_CHECK(check_anchors(validate["pattern"], "pattern./"));
  for (std::size_t i = 0; i < validate["anyPattern"].items().size(); ++i) {
    KEELSON_CHECK(check_anchors(validate["anyPattern"][i], fmt::format("anyPattern[{}]./", i)));
  }
  for (const Value& loop : validate["foreach"].items()) {
    if (loop["list"].as_string().empty()) return fail(".: foreach.list is required");
    const std::ptrdiff_t inner = count_set(loop, {"pattern", "anyPattern", "deny", "foreach"});
    if (inner == 1) continue;
    return fail(".: {}one of pattern, anyPattern, deny, or a nested foreach {} be specified",
                inner == 0 ? "" : "only ", inner == 0 ? "must" : "can");
  }
  return check_parameters(validate["cel"]);
}

Result<> check_mutation(const Value& owner, const std::string& path) {
  const auto patches = [](const Value& each) {
    return count_set(each, {"patchStrategicMerge"}) +
           (each["patchesJson6902"].as_string().empty() ? 0 : 1);
  };
  constexpr std::string_view kOnePatch =
      "only one of `patchStrategicMerge` or `patchesJson6902` is allowed";
  if (path.empty() && patches(owner) > 0 && owner["foreach"].size() > 0) {
    return fail(
        "foreach.: only one of `foreach`, `patchStrategicMerge`, or `patchesJson6902` is allowed");
  }
  if (path.empty() && patches(owner) > 1) return fail("foreach.: {}", kOnePatch);
  for (std::size_t i = 0; i < owner["foreach"].items().size(); ++i) {
    const Value& loop = owner["foreach"][i];
    const std::string at = fmt::format("{}foreach[{}]", path, i);
    if (loop["foreach"].size() == 0) {
      if (patches(loop) != 1) return fail("{}.: {}", at, kOnePatch);
    } else if (patches(loop) + count_set(loop, {"context", "preconditions"}) > 0) {
      return fail("{}.: a nested foreach cannot contain other declarations", at);
    } else {
      // Kyverno looks no further than the first nested loop.
      return check_mutation(loop, at);
    }
  }
  return {};
}

std::vector<Value> patterns_of(const Value& rule) {
  std::vector<Value> patterns = {rule["validate"]["pattern"],
                                 rule["mutate"]["patchStrategicMerge"]};
  std::ranges::copy(rule["validate"]["anyPattern"].items(), std::back_inserter(patterns));
  return patterns;
}

bool labels_are_text(const Value& pattern) {
  const Value& metadata = pattern["metadata"].is_map()
                              ? pattern["metadata"]
                              : pattern.at({"spec", "template", "metadata"});
  const auto is_text = [](const Member& member) { return member.value.is_string(); };
  return std::ranges::all_of(metadata["labels"].members(), is_text) &&
         std::ranges::all_of(metadata["annotations"].members(), is_text);
}

Result<> check_patch_paths(const Value& rule, std::size_t index) {
  const Value patch = parse_yaml(rule["mutate"]["patchesJson6902"].as_string()).value_or(Value());
  for (const Value& step : patch.items()) {
    if (!step["path"].is_string() || step["path"].as_string().starts_with('/')) continue;
    return fail("path must begin with a forward slash: spec.rules[{}]: {}", index,
                step["path"].as_string());
  }
  return {};
}

}  // namespace

std::vector<std::pair<std::string, Value>> conditions_of(const Value& conditions) {
  std::vector<std::pair<std::string, Value>> found;
  for (const std::string_view key : {"", ".any", ".all"}) {
    const Value& list = key.empty() ? conditions : conditions[key.substr(1)];
    for (std::size_t i = 0; i < list.items().size(); ++i) {
      found.emplace_back(fmt::format("{}[{}]", key, i), list[i]);
    }
  }
  return found;
}

bool touches_only_metadata(const Value& rule) {
  // Kyverno reads a patch here only if it is written as JSON.
  const Value patch = parse_json(rule["mutate"]["patchesJson6902"].as_string()).value_or(Value());
  return std::ranges::all_of(
             patch.items(),
             [](const Value& step) { return step["path"].as_string().starts_with("/metadata"); }) &&
         std::ranges::all_of(patterns_of(rule), [](const Value& pattern) {
           return !pattern.is_map() || pattern.without("metadata").size() == 0;
         });
}

Result<> validate_rule_body(const Value& rule, std::size_t index) {
  const auto at = [&](std::string_view separator, const Result<>& checked) -> Result<> {
    if (checked) return {};
    return fail("path: spec.rules[{}]{}{}", index, separator, checked.error().message());
  };
  KEELSON_CHECK(check_patch_paths(rule, index));
  KEELSON_CHECK(at(".", check_selection(rule)));
  KEELSON_CHECK(validate_element_variables(rule));
  KEELSON_CHECK(at(": ", check_context(rule)));
  const std::vector<MatchFilter> filters = filters_of(rule["match"]);
  for (const MatchFilter& filter : filters) {
    if (filter.value["resources"]["kinds"].size() > 0) continue;
    if (filter.place.empty() && filters.size() > 1) continue;
    return fail(
        "at least one element must be specified in a kind block, the kind attribute is mandatory "
        "when working with the resources element");
  }
  KEELSON_CHECK(at(".mutate.", check_mutation(rule["mutate"], "")));
  if (rule["validate"].size() > 0) {
    KEELSON_CHECK(at(".validate.", check_validation(rule["validate"])));
  }
  for (const std::string_view type : {"mutate", "validate", "generate"}) {
    if (rule[type].size() > 0 && rule.contains("celPreconditions") && !rule[type].contains("cel")) {
      return fail("path: spec.rules[{}].{}..: celPrecondition can only be used with validate.cel",
                  index, type);
    }
  }
  std::vector<Value> patterns = patterns_of(rule);
  // Of a rule's loops, Kyverno looks only at the first.
  patterns.push_back(rule["validate"]["foreach"][0]["pattern"]);
  patterns.push_back(rule["mutate"]["foreach"][0]["patchStrategicMerge"]);
  if (std::ranges::all_of(patterns, labels_are_text)) return {};
  return fail(
      "labels and annotations supports only string values, \"use double quotes around the non "
      "string values\"");
}

}  // namespace keelson::policy::serve

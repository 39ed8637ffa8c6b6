#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/client/api_resources.h"
#include "keelson/value/value.h"

// The stages of validate_as_kyverno(). Each gives the first error, in Kyverno's words.
namespace keelson::policy::serve {

// Fields that are wrong whatever the rules do. All are reported, as Kubernetes reports fields.
Result<> validate_policy_fields(const Value& policy, const ApiResources& api);
Result<> validate_exception_fields(const Value& exception);
Result<> validate_global_entry_fields(const Value& entry);

// Which variables may be used, and where. `in_background` forbids those that describe the user.
Result<> validate_variables(const Value& spec, bool in_background);
// `element` may be used only inside a foreach.
Result<> validate_element_variables(const Value& rule);

// The conditions, context and body of spec.rules[index].
Result<> validate_rule_body(const Value& rule, std::size_t index);
// Whether the rule's patterns and patches name nothing but `metadata`.
bool touches_only_metadata(const Value& rule);

// A part of `match` or `exclude` that has `resources` and may name users.
struct MatchFilter {
  // "any[0]", "all[1]", or empty for the block itself.
  std::string place;
  Value value;
};
// The block itself comes last.
std::vector<MatchFilter> filters_of(const Value& block);
// The conditions of `preconditions` or of `deny.conditions`, each with its place: ".any[0]".
std::vector<std::pair<std::string, Value>> conditions_of(const Value& conditions);

}  // namespace keelson::policy::serve

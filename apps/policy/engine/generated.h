#pragma once

#include <string_view>

#include "apps/policy/engine/evaluation.h"

// Makes what generate rules want, for every kind of policy.
namespace keelson::policy {

inline constexpr std::string_view kGenerateLabelPrefix = "generate.kyverno.io/";
inline constexpr std::string_view kManagedByLabel = "app.kubernetes.io/managed-by";

// A policy's or a rule's name as its label has it. A name that cannot be a label's value, such as
// one with spaces, is cut down to what can, and ends in a hash of the whole.
std::string name_as_label(std::string_view name);

// Labels a whole object as the running rule's and its trigger's. It fails for an object that has no
// name, or is out of the policy's reach.
Result<Generated> generate_object(Evaluation& evaluation, const Value& object);

// The same for a copy of `source` under another namespace and name.
Result<Generated> generate_clone(Evaluation& evaluation, const Value& source, std::string_view ns,
                                 std::string_view name);

// For a GeneratingPolicy: adds the object, or each item of a list of objects, in the namespace. One
// that was read from the cluster is cloned.
Result<> generate_into(Evaluation& evaluation, std::string_view ns, const Value& given,
                       std::vector<Generated>& generated);

}  // namespace keelson::policy

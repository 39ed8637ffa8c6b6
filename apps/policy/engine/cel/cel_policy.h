#pragma once

#include <memory>
#include <span>

#include "apps/policy/engine/field.h"
#include "apps/policy/engine/policy.h"

namespace keelson::policy {

// Kyverno's words for `matchConstraints` that match nothing.
inline constexpr std::string_view kNeedsResourceRule =
    "Required value: a matchConstraints with at least one resource rule is required";

// A policy of policies.kyverno.io.
Result<std::shared_ptr<const Policy>> compile_cel_policy(const Value& document,
                                                         bool kyverno_compat);

// A ValidatingAdmissionPolicy or a MutatingAdmissionPolicy, with those of the bindings that name
// it. With none, it applies as if one bound it everywhere.
Result<std::shared_ptr<const Policy>> compile_admission_policy(
    const Value& document, std::span<const Value> bindings = {});
bool is_binding(const Value& document);
Result<> check_binding(const Value& document);

}  // namespace keelson::policy

#pragma once

#include "keelson/expr/cel_types.h"

#include "apps/policy/engine/policy.h"

// The static types of what a policy's expressions may name. `variables` has no fields yet.
namespace keelson::policy {

// As the API server declares them for its own admission policies.
cel::Declarations kubernetes_declarations(RuleType type);
// As Kyverno declares them for its CEL kinds.
cel::Declarations kyverno_declarations(RuleType type, bool namespaced);

}  // namespace keelson::policy

#pragma once

#include "apps/policy/engine/policy.h"

namespace keelson::policy {

// Adds a warning for each CEL expression that Kyverno or Kubernetes would not compile because of
// its types. keelson runs such an expression all the same. The policy must have compiled.
void warn_of_type_errors(Policy& policy);

// Whether the API server would take the expression as a webhook's match condition.
bool suits_webhook(std::string_view expression);

}  // namespace keelson::policy

#pragma once

#include <memory>

#include "apps/policy/engine/policy.h"

namespace keelson::policy {

// A ClusterPolicy or a Policy.
Result<std::shared_ptr<const Policy>> compile_classic_policy(const Value& document);

}  // namespace keelson::policy

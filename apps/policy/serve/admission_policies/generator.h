#pragma once

#include "keelson/controller/runtime.h"

#include "apps/policy/serve/state/policy_cache.h"
#include "apps/policy/serve/status/health_monitor.h"

namespace keelson::policy::serve {

// What the controllers that generate Kubernetes' admission policies go by. Immutable: any thread.
struct GeneratorConfig {
  Settings settings;
  Published<PolicySet> policies;
  // An admission policy stays until the webhooks have taken its policy back.
  Published<Registration> registration;
  bool is_dry_run = false;
  // Which kinds it generates. The webhook enforces a policy that asks for another.
  bool generates_validating = true;
  bool generates_mutating = true;
  // Set by keep_admission_policies().
  Timestamp started = {};

  bool generates(std::string_view policy_kind) const {
    return policy_kind == "MutatingPolicy" ? generates_mutating : generates_validating;
  }
};

// Keeps an admission policy and a binding for each policy that asks for them, and says so in that
// policy's status. It ends only by being dropped, and the runtime must outlive it.
Task<> keep_admission_policies(Runtime* runtime, GeneratorConfig config);

}  // namespace keelson::policy::serve

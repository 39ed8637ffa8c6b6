#pragma once

#include "keelson/controller/runtime.h"

#include "apps/policy/serve/state/global_entries.h"
#include "apps/policy/serve/state/policy_cache.h"

namespace keelson::policy::serve {

// What the controllers of DeletingPolicies and CleanupPolicies go by. Immutable: any thread.
struct DeletingConfig {
  Settings settings;
  Globals globals;
  Published<PolicySet> policies;
  // Each policy then runs at once, and its status is left as it is.
  bool is_dry_run = false;
};

// Keeps a controller for each kind of policy that deletes, which runs each policy on its schedule.
// It ends only by being dropped, and the runtime must outlive it.
Task<> keep_deleting(Runtime* runtime, DeletingConfig config);

}  // namespace keelson::policy::serve

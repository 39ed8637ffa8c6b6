#pragma once

#include "apps/policy/serve/background/reconcile_context.h"

namespace keelson::policy::serve {

// Passes on what a run of a generate or mutate-existing rule came to: its results, for reports,
// Events and metrics, and the rights that it turned out to need. Results that rest on the plan's
// writes wait in the key's memory for the run that follows those. For any other key, and in a dry
// run, it does nothing.
void pass_on_outcome(const Key& key, const ReconcileContext& context,
                     const ControllerConfig& config, Result<Plan>& plan);

}  // namespace keelson::policy::serve

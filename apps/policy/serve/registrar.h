#pragma once

#include "apps/policy/serve/admission/review_thread.h"
#include "apps/policy/serve/state/policy_cache.h"
#include "apps/policy/serve/status/health_monitor.h"

namespace keelson::policy::serve {

// Registers the webhooks that the policies need, and then publishes which policies those are. It
// ends only by being dropped, and the pointers must outlive it.
Task<> keep_registered(ReviewThread* server, Published<PolicySet> policies,
                       const Settings* settings, Published<Registration> registration);

}  // namespace keelson::policy::serve

#pragma once

#include "keelson/controller/runtime.h"

#include "apps/policy/serve/admission/review_thread.h"
#include "apps/policy/serve/state/policy_cache.h"

namespace keelson::policy::serve {

// Registers the webhooks that the policies need, and then marks each policy as ready or not. It
// ends only by being dropped, and the pointers must outlive it.
Task<> keep_registered(ReviewThread* server, Runtime* runtime, Published<PolicySet> policies,
                       const Settings* settings);

}  // namespace keelson::policy::serve

#pragma once

#include "apps/policy/engine/policy.h"

namespace keelson::policy::serve {

// The policy's status.autogen: the rules that were derived for the controllers of Pods, in the form
// in which Kyverno shows them. Any thread.
Value autogen_status(const Policy& policy);

}  // namespace keelson::policy::serve

#pragma once

#include "keelson/controller/view.h"

#include "apps/policy/serve/state/global_entries.h"
#include "apps/policy/serve/status/health.h"

// The reconcilers that write status, with the fields and messages that Kyverno's tools read.
namespace keelson::policy::serve {

Result<Plan> plan_policy_status(const Object& policy, View& view, const Published<Health>& health);
Result<Plan> plan_entry_status(const Object& entry, View& view,
                               const Published<GlobalEntryStates>& states);
// Exceptions have no status under Kyverno's CRDs, so one that does not compile gets only an Event.
Result<Plan> plan_exception_status(const Object& exception, View& view);

}  // namespace keelson::policy::serve

#pragma once

#include "keelson/async/threads.h"

#include "apps/policy/serve/state/lookups.h"
#include "apps/policy/serve/state/policy_set.h"

namespace keelson::policy::serve {

using Globals = Published<Answers>;

Result<> check_global_entry(const Value& document);

// Keeps the data of each GlobalContextEntry current, on every replica. It ends only by being
// dropped, and the settings must outlive it.
Task<> keep_global_entries(Client client, Published<PolicySet> policies, const Settings* settings,
                           Globals globals);

// Ends once every entry has data or an error, or after some seconds. A replica that has just
// started must not fail the rules that read them.
Task<> await_global_entries(Snapshot entries, Globals globals);

}  // namespace keelson::policy::serve

#pragma once

#include "keelson/async/threads.h"

#include "apps/policy/serve/lookups.h"
#include "apps/policy/serve/policy_cache.h"

namespace keelson::policy::serve {

using Globals = Published<Answers>;

Result<> check_global_entry(const Value& document);

// Keeps the data of each GlobalContextEntry current, on every replica. It ends only by being
// dropped, and the pointers must outlive it.
Task<> keep_global_entries(Client client, PolicyCache* policy_cache, const Settings* settings,
                           Globals globals);

// Ends once every entry has data or an error, or after some seconds: a replica that has just
// started must not fail the rules that read them. The policy cache has a policy set, and outlives
// this.
Task<> await_global_entries(const PolicyCache* policy_cache, Globals globals);

}  // namespace keelson::policy::serve

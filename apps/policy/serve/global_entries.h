#pragma once

#include "keelson/async/threads.h"

#include "apps/policy/serve/keeper.h"
#include "apps/policy/serve/lookups.h"

namespace keelson::policy::serve {

using Globals = Published<Answers>;

Result<> check_global_entry(const Value& document);

// Keeps the data of each GlobalContextEntry current, on every replica. It ends only by being
// dropped, and the pointers must outlive it.
Task<> keep_global_entries(Client client, Keeper* keeper, const Settings* settings,
                           Globals globals);

}  // namespace keelson::policy::serve

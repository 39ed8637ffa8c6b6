#pragma once

#include "keelson/async/threads.h"

#include "apps/policy/serve/state/lookups.h"
#include "apps/policy/serve/state/policy_set.h"

namespace keelson::policy::serve {

using Globals = Published<Answers>;

// How the last attempt to get an entry's data went. A plain value.
struct GlobalEntryState {
  Object entry;
  // Empty if it succeeded. Rules go on reading the last data, if there ever were any.
  std::string problem;
  Timestamp time;
};
// By the entry's name.
using GlobalEntryStates = std::map<std::string, GlobalEntryState, std::less<>>;

Result<> check_global_entry(const Value& document);

// Keeps the data of each GlobalContextEntry current, on every replica. It ends only by being
// dropped, and the settings must outlive it.
Task<> keep_global_entries(Client client, Published<PolicySet> policies, const Settings* settings,
                           Globals globals, Published<GlobalEntryStates> states);

// Ends once every entry has data or an error, or after some seconds. A replica that has just
// started must not fail the rules that read them.
Task<> await_global_entries(Snapshot entries, Globals globals);

}  // namespace keelson::policy::serve

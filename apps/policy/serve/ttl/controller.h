#pragma once

#include "keelson/manager/manager.h"

#include "apps/policy/serve/state/settings.h"

namespace keelson::policy::serve {

// Deletes objects whose TTL label has run out, of every resource that keelson may list, watch and
// delete. With --once it ends after one pass, and otherwise only by being dropped.
Task<> keep_expiring(Manager* manager, Settings settings);

}  // namespace keelson::policy::serve

#pragma once

#include "keelson/server/admission.h"

#include "apps/policy/serve/state/lookups.h"
#include "apps/policy/serve/state/settings.h"

namespace keelson::policy::serve {

// Reviews a write of a policy, an exception or a GlobalContextEntry. The verdict is void when the
// cluster was asked for something that it has yet to look up. Any thread.
AdmissionVerdict check_policy(const AdmissionRequest& request, const Settings& settings,
                              LookupCluster& cluster);

}  // namespace keelson::policy::serve

#pragma once

#include <optional>
#include <string_view>

#include "keelson/controller/plan.h"

#include "apps/policy/engine/configuration.h"
#include "apps/policy/serve/state/settings.h"

namespace keelson::policy::serve {

// The Event as the settings want it, or nothing if they omit it. Its `source` is the component that
// Kyverno would name, such as "kyverno-generate", which stays only with --kyverno-compat. A
// PolicyApplied Event needs `generateSuccessEvents`, and no Event tells of an Event. Any thread.
std::optional<Event> as_configured(Event event, const Settings& settings,
                                   const Configuration& configuration);

}  // namespace keelson::policy::serve

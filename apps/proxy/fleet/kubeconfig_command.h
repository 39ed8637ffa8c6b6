#pragma once

#include <memory>

#include "keelson/manager/manager.h"

#include "apps/proxy/fleet/members/options.h"

namespace keelson::proxy::fleet {

// `keelson proxy kubeconfig`. It accepts the proxy's own command line, so it shares both sets of
// options with the proxy.
Command kubeconfig_command(std::shared_ptr<FleetOptions> fleet,
                           std::shared_ptr<ManagerOptions> home);

}  // namespace keelson::proxy::fleet

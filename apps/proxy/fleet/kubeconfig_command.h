#pragma once

#include <memory>

#include "keelson/manager/manager.h"

#include "apps/proxy/fleet/members/options.h"

namespace keelson::proxy::fleet {

// `keelson proxy kubeconfig`. It shares the two with the proxy, whose command line it accepts.
Command kubeconfig_command(std::shared_ptr<FleetOptions> fleet,
                           std::shared_ptr<ManagerOptions> home);

}  // namespace keelson::proxy::fleet

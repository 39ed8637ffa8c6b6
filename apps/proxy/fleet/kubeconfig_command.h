#pragma once

#include <memory>

#include "keelson/manager/manager.h"

#include "apps/proxy/fleet/options.h"

namespace keelson::proxy::fleet {

// `keelson proxy kubeconfig`. The two are read when it runs, once the parent's flags have set them.
Command kubeconfig_command(std::shared_ptr<const FleetOptions> fleet,
                           std::shared_ptr<const ManagerOptions> home);

}  // namespace keelson::proxy::fleet

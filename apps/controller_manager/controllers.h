#pragma once

#include <vector>

#include "keelson/command/command.h"
#include "keelson/controller/controller.h"

#include "apps/controller_manager/settings.h"

namespace keelson::controller_manager {

// The controllers that are turned on, each with its own client and number of workers.
Result<std::vector<Controller>> make_controllers(const Settings& settings);

// Whether one of those reads Settings::kinds. They must then be made again as that changes.
bool follows_discovery(const Settings& settings);

// The flags --concurrent-*-syncs, bound to `settings`.
std::vector<Flag> worker_flags(Settings& settings);

}  // namespace keelson::controller_manager

#pragma once

#include "keelson/manager/manager.h"

namespace keelson::manager {

// Validates the options, and sets up the log as they say.
Result<> adopt(const ManagerOptions& options);

}  // namespace keelson::manager

#pragma once

#include "keelson/manager/manager.h"

namespace keelson::manager {

// Checks them, and sets up the log.
Result<> adopt(const ManagerOptions& options);

}  // namespace keelson::manager

#pragma once

#include "keelson/command/command.h"

namespace keelson::controller_manager {

// `keelson controller-manager`.
Command command();

}  // namespace keelson::controller_manager

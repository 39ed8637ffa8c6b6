#pragma once

#include "keelson/command/command.h"

namespace keelson::policy {

// Adds the flags of klog, which every command of the Kyverno CLI takes. They have no effect, since
// these commands write no log.
Command with_log_flags(Command command);

}  // namespace keelson::policy

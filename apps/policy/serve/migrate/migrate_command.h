#pragma once

#include "keelson/command/command.h"

namespace keelson::policy::serve {

// `policy migrate`. It suggests only flags that `serve` has.
Command migrate_command(const Command& serve);

}  // namespace keelson::policy::serve

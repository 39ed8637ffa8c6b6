#pragma once

#include "keelson/command/command.h"

namespace keelson::policy::serve {

Command serve_command();
Command crds_command();

}  // namespace keelson::policy::serve

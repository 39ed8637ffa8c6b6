#pragma once

#include "keelson/command/command.h"

namespace keelson::policy {

Command command();

}  // namespace keelson::policy

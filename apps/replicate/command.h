#pragma once

#include "keelson/command/command.h"

namespace keelson::replicate {

Command command();

}  // namespace keelson::replicate

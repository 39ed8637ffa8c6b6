#pragma once

#include "keelson/command/command.h"

namespace keelson::proxy {

Command command();

}  // namespace keelson::proxy

#pragma once

#include "keelson/command/command.h"

namespace keelson::endpoints {

// `keelson endpoints`.
Command command();

}  // namespace keelson::endpoints

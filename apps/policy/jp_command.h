#pragma once

#include "keelson/command/command.h"

namespace keelson::policy {

// `keelson policy jp`: tries JMESPath expressions as policies would evaluate them.
Command jp_command();

}  // namespace keelson::policy

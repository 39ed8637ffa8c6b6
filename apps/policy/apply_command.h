#pragma once

#include "keelson/command/command.h"

namespace keelson::policy {

// `keelson policy apply`: tries policies on files, or on a cluster's objects.
Command apply_command();

}  // namespace keelson::policy

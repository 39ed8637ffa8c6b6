#pragma once

#include "keelson/command/command.h"

namespace keelson::policy {

// `keelson policy verify-bundle`: verifies one Sigstore bundle, or says why it does not count.
Command verify_bundle_command();

}  // namespace keelson::policy

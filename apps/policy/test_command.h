#pragma once

#include "keelson/command/command.h"

namespace keelson::policy {

// `keelson policy test`: runs kyverno-test.yaml suites.
Command test_command();

}  // namespace keelson::policy

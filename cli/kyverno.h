#pragma once

#include <string>

#include "keelson/command/command.h"

namespace keelson::cli {

// Prints the version in the three lines that scripts expect of `kyverno version`.
Command version_command();

// The Kyverno CLI under `name`, made of the offline subcommands of `keelson policy`.
Command as_kyverno(const Command& policy, std::string name);

}  // namespace keelson::cli

#pragma once

#include <string_view>
#include <vector>

#include "keelson/command/command.h"

// What the build puts into this binary. CMake writes both functions.
namespace keelson::cli {

std::vector<Command> programs();
std::string_view version();

}  // namespace keelson::cli

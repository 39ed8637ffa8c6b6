#pragma once

#include <string_view>
#include <vector>

#include "keelson/command/command.h"

// What the build puts into this binary. CMake writes these functions.
namespace keelson::cli {

std::vector<Command> programs();
// Such as "keelson 1.2.0 (commit 0123456789ab)", and its two parts.
std::string_view version();
std::string_view release();
std::string_view commit();

}  // namespace keelson::cli

#pragma once

#include <string>
#include <string_view>

#include "keelson/command/command.h"

namespace keelson::cli {

// For "bash", "zsh" or "fish".
Result<std::string> completion_script(const Command& program, std::string_view shell);

}  // namespace keelson::cli

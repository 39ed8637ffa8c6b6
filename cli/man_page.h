#pragma once

#include <string>

#include "keelson/command/command.h"

namespace keelson::cli {

// keelson(1) in roff, with every command's flags and examples.
std::string man_page(const Command& program);

}  // namespace keelson::cli

#pragma once

#include <string>

#include "src/command/parser.h"

namespace keelson {

// The page that --help prints. It shows each flag's present value as its default.
std::string help_page(const Invocation& invocation);

}  // namespace keelson

#pragma once

#include <memory>

#include "keelson/command/command.h"

#include "apps/replicate/options.h"

namespace keelson::replicate {

// These run the controllers once without writing, and print what they decide.
Command explain_command(std::shared_ptr<const Options> options);
Command status_command(std::shared_ptr<const Options> options);

}  // namespace keelson::replicate

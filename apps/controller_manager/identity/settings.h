#pragma once

#include <vector>

#include "keelson/command/command.h"

namespace keelson::controller_manager {

// What the flags say to the controllers for certificates, tokens and roles. A plain value.
struct IdentitySettings {
  // Bound to these fields.
  std::vector<Flag> flags();
  // Works out what follows from the flags. It fails, naming the flag, on a wrong value.
  Result<> complete();
};

}  // namespace keelson::controller_manager

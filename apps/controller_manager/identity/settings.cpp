#include "apps/controller_manager/identity/settings.h"

namespace keelson::controller_manager {

std::vector<Flag> IdentitySettings::flags() { return {}; }

Result<> IdentitySettings::complete() { return {}; }

}  // namespace keelson::controller_manager

#include "apps/controller_manager/limits/settings.h"

namespace keelson::controller_manager {

std::vector<Flag> LimitSettings::flags() { return {}; }

Result<> LimitSettings::complete() { return {}; }

}  // namespace keelson::controller_manager

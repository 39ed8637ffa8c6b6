#include "apps/controller_manager/nodes/settings.h"

namespace keelson::controller_manager {

std::vector<Flag> NodeSettings::flags() { return {}; }

Result<> NodeSettings::complete() { return {}; }

}  // namespace keelson::controller_manager

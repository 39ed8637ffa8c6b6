#include "apps/controller_manager/volumes/settings.h"

namespace keelson::controller_manager {

std::vector<Flag> VolumeSettings::flags() { return {}; }

Result<> VolumeSettings::complete() { return {}; }

}  // namespace keelson::controller_manager

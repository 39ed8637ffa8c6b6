#include "apps/controller_manager/descriptor.h"

namespace keelson::controller_manager {

std::vector<Descriptor> volume_descriptors() { return {}; }

}  // namespace keelson::controller_manager

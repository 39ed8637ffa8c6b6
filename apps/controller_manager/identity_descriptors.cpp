#include "apps/controller_manager/descriptor.h"

namespace keelson::controller_manager {

std::vector<Descriptor> identity_descriptors() { return {}; }

}  // namespace keelson::controller_manager

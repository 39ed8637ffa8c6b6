#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager::volumes {

// A CSI driver's own resizer expands a volume. This tells users so, and hands it the claims of
// migrated plugins.
Result<Plan> reconcile_expansion(const Object& claim, View& view);
Controller expander_controller();

}  // namespace keelson::controller_manager::volumes

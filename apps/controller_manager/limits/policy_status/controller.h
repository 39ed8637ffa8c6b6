#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager::limits {

// Checks the types in each new generation of a ValidatingAdmissionPolicy, and records the warnings
// in its status.
Controller policy_status_controller();

}  // namespace keelson::controller_manager::limits

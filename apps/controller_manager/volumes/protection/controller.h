#pragma once

#include "keelson/controller/controller.h"

// Each of these keeps a finalizer on its objects, and lifts it from one that is being deleted once
// nothing uses that.
namespace keelson::controller_manager::volumes {

Controller volume_protection_controller();
Controller claim_protection_controller();
Controller attributes_class_protection_controller();

}  // namespace keelson::controller_manager::volumes

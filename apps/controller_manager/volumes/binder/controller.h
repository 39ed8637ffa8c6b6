#pragma once

#include <vector>

#include "keelson/controller/controller.h"

#include "apps/controller_manager/volumes/settings.h"

// The binder. A binding is made in four writes: the volume's claimRef, its phase, the claim's
// volumeName, and its status. The first is guarded by the volume's version, so only one claim can
// win it, and either reconciler goes on from any prefix.
namespace keelson::controller_manager::volumes {

Result<Plan> reconcile_claim(const Object& claim, View& view, const VolumeSettings& settings);
Result<Plan> reconcile_volume(const Object& volume, View& view);

// One for claims, and one for volumes.
std::vector<Controller> binder_controllers(const VolumeSettings& settings);

}  // namespace keelson::controller_manager::volumes

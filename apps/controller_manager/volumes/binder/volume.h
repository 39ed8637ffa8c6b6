#pragma once

#include <string>

#include "keelson/controller/plan.h"

namespace keelson::controller_manager::volumes {

// Writes nothing if the volume is in that phase already.
Plan& set_volume_phase(Plan& plan, const Object& volume, std::string_view phase,
                       std::string_view message = {});
// Whether its claim was found to be gone, so that its data may be erased.
bool is_released(const Object& volume);
// Why nothing will carry out its reclaim policy. Empty if nothing need, or a provisioner will.
std::string reclaim_obstacle(const Object& volume);

}  // namespace keelson::controller_manager::volumes

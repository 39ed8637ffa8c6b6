#pragma once

#include <cstdint>
#include <vector>

#include "keelson/controller/view.h"

namespace keelson::controller_manager {

// Writes the status of a ReplicaSet that has these Pods, and runs again when the next of them
// becomes available. `missing` is how many Pods it lacks, and negative when it has too many.
Plan plan_status(const Object& set, const std::vector<Object>& pods, std::int64_t missing,
                 const View& view);

}  // namespace keelson::controller_manager

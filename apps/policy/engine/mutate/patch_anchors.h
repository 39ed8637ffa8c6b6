#pragma once

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// The plain patch that a patchStrategicMerge with anchors means for one resource: an empty map
// when its conditions are not met.
Result<Value> resolve_patch_anchors(const Value& patch, const Value& resource);

}  // namespace keelson::policy

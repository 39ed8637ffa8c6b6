#pragma once

#include <string_view>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// The plain patch that a patchStrategicMerge with anchors means for one resource: an empty map
// when its conditions are not met.
Result<Value> resolve_patch_anchors(const Value& patch, const Value& resource);

// The name of the only item of a list that this item of a patch can depend on or change, beside
// the list's first. Empty when there may be others.
std::string_view only_item_named(const Value& item);

}  // namespace keelson::policy

#pragma once

#include "keelson/api/schema.h"
#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson {

// What the API server does with a strategic merge patch, with its order of list items and its
// directives: $patch, $retainKeys, $setElementOrder and $deleteFromPrimitiveList. Any thread.
Result<Value> apply_strategic_merge_patch(const Value& object, const Value& patch, Schema schema);

}  // namespace keelson

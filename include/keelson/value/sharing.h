#pragma once

#include "keelson/value/value.h"

namespace keelson {

// An equal value that takes less memory: wherever `first`, or else `second`, has an equal part at
// the same path, it uses that one's memory in place of its own. Either may be null.
Value share_equal_parts(const Value& value, const Value& first, const Value& second);

}  // namespace keelson

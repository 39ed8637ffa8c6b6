#pragma once

#include "keelson/base/time.h"
#include "keelson/value/value.h"

namespace keelson {

// A list of conditions with `condition` in place of the one of its type, or else added at the end.
// Its lastTransitionTime moves to `time` only when its status changes. Plan::set_condition() does
// this for status.conditions; use this for a list elsewhere, or to write a whole status at once.
[[nodiscard]] Value with_condition(const Value& conditions, Value condition, Timestamp time);

}  // namespace keelson

#pragma once

#include <vector>

#include "keelson/api/object.h"
#include "keelson/base/time.h"

namespace keelson::controller {

// The status of `object` with these conditions set. A condition's lastTransitionTime moves only
// when its status does.
Value status_with(const Object& object, const std::vector<Value>& conditions,
                  const Value& observed_generation, Timestamp time);

}  // namespace keelson::controller

#pragma once

#include <string>

#include "keelson/api/object.h"

namespace keelson::replicate {

// Describes the first annotation or label of the object that was probably meant to replicate it,
// and does nothing. Empty when there is none.
std::string find_near_miss(const Object& object);

}  // namespace keelson::replicate

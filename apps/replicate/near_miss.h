#pragma once

#include <string>
#include <string_view>

#include "keelson/api/object.h"

namespace keelson::replicate {

// The annotation that `name` most resembles. Empty when it resembles none.
std::string_view meant_by(std::string_view name);

// Describes the first annotation or label of the object that was probably meant to replicate it,
// and does nothing. Empty when there is none.
std::string find_near_miss(const Object& object);

}  // namespace keelson::replicate

#pragma once

#include <string>
#include <string_view>

#include "keelson/controller/plan.h"

namespace keelson::controller {

std::string_view name_of(Write::Verb verb);
// "Secret default/db", on one line whatever the name holds.
std::string name_of(const Object& object);

}  // namespace keelson::controller

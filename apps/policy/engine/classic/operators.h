#pragma once

#include <string_view>

#include "keelson/value/value.h"

namespace keelson::policy {

// Whether a condition holds between its key and value, whose variables have been substituted.
using Operator = bool (*)(const Value& key, const Value& value);

// By its name in any case, such as "AnyNotIn"; nullptr when there is none.
Operator find_operator(std::string_view name);

}  // namespace keelson::policy

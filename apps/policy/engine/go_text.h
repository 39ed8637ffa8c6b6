#pragma once

#include <string>
#include <string_view>

#include "keelson/value/value.h"

// Go's way of printing values, on which Kyverno's comparisons and messages depend.
namespace keelson::policy {

// The verb %v: "map[a:1]", "[a b]", "<nil>".
std::string go_print(const Value& value);
// The verb %T.
std::string_view go_type(const Value& value);

}  // namespace keelson::policy

#pragma once

#include <string_view>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// Replaces what a document says about itself: $(./../other) by the value there, and {{ @ }} by the
// path to the same place in the variable named `self`. \$(text) loses its backslash.
Result<Value> resolve_references(const Value& document, std::string_view self);

}  // namespace keelson::policy

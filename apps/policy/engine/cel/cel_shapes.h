#pragma once

#include <span>

#include "apps/policy/engine/field.h"

namespace keelson::policy {

// One for each kind that uses CEL, by its name without "Namespaced", and "classic" for the `cel` of
// a classic rule.
std::span<const Shape> cel_shapes();

}  // namespace keelson::policy

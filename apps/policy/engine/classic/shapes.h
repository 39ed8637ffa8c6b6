#pragma once

#include <span>

#include "apps/policy/engine/field.h"

namespace keelson::policy {

// The fields of the kinds in kyverno.io, starting from "policy", "cleanup" and "exception".
std::span<const Shape> classic_shapes();

}  // namespace keelson::policy

#pragma once

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

struct Configuration;

// The variable `images` of a Pod or a Pod controller: {containers: {name: {registry, tag, ...}}}.
// Null when there are none.
Result<Value> find_images(const Value& object, const Configuration* configuration);

}  // namespace keelson::policy

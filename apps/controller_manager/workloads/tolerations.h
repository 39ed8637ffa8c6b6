#pragma once

#include "keelson/types/core_v1.h"

namespace keelson::controller_manager {

// The toleration's operator must be Equal, Exists or missing.
inline bool tolerates(types::core_v1::Toleration toleration, types::core_v1::Taint taint) {
  return (toleration.effect().empty() || toleration.effect() == taint.effect()) &&
         (toleration.key().empty() || toleration.key() == taint.key()) &&
         (toleration.operator_() == "Exists" || toleration.value() == taint.value());
}

}  // namespace keelson::controller_manager

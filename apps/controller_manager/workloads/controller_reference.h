#pragma once

#include <optional>

#include "keelson/types/meta_v1.h"

namespace keelson::controller_manager {

// The object's reference to its controller. Nothing for an orphan.
inline std::optional<types::meta_v1::OwnerReference> controller_of(const Object& object) {
  for (const auto reference : types::meta_v1::ObjectMeta(object.metadata()).owner_references()) {
    if (reference.controller()) return reference;
  }
  return std::nullopt;
}

}  // namespace keelson::controller_manager

#pragma once

#include "keelson/api/object.h"

namespace keelson {

inline Object mark_as_managed(const Object& object) {
  return object.with_label("app.kubernetes.io/managed-by", "keelson");
}

inline bool is_managed(const Object& object, std::string_view by = "keelson") {
  return object.label("app.kubernetes.io/managed-by") == by;
}

}  // namespace keelson

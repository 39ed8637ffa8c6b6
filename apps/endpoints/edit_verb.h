#pragma once

#include <cstdint>

#include "keelson/controller/plan.h"

namespace keelson::endpoints {

// How existing Endpoints and slices are changed. deploy/endpoints/rbac.yaml grants "patch", and the
// stock roles of kube-controller-manager's controllers grant only "update".
enum class EditVerb : std::uint8_t { patch, update };

inline void plan_edit(Plan& plan, EditVerb verb, const Object& current, const Object& desired) {
  if (verb == EditVerb::patch) {
    plan.update(current, desired);
  } else {
    plan.replace(current, desired);
  }
}

}  // namespace keelson::endpoints

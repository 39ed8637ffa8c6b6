#pragma once

#include "keelson/types/core_v1.h"

namespace keelson::controller_manager {

// A new Pod that `owner` controls, named after it by the API server. The template's spec is copied
// whole, with any fields that keelson does not know.
Object pod_from_template(types::core_v1::PodTemplateSpec pod_template, const Object& owner);

}  // namespace keelson::controller_manager

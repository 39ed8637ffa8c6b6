#pragma once

#include <cstdint>

#include "keelson/controller/plan.h"
#include "keelson/types/core_v1.h"

namespace keelson::controller_manager {

// A new Pod that `owner` controls, named after it by the API server. The template's spec is copied
// whole, with any fields that keelson does not know.
Object pod_from_template(types::core_v1::PodTemplateSpec pod_template, const Object& owner);

// The Events that most controllers give for a Pod that they create or delete.
WriteEvents pod_creation_events();
WriteEvents pod_deletion_events();

enum class Quantities : std::uint8_t { by_text, by_amount };

// Whether two Pod templates mean the same. A null, an empty list and a missing field do, since API
// servers of different versions write them differently.
bool is_same_template(const Value& left, const Value& right, Quantities quantities);

}  // namespace keelson::controller_manager

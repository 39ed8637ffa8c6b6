#pragma once

#include <string>
#include <vector>

#include "keelson/controller/view.h"
#include "keelson/types/core_v1.h"

// How Pods use claims.
namespace keelson::controller_manager::volumes {

// Pods with their Node, their phase, and those of their volumes that come from a claim. A Pod that
// has none costs nothing more.
CacheOptions claim_user_cache(const FieldMask& more = {});

// The claim that one of the Pod's volumes comes from, or nothing.
std::string claim_name_of(const Object& pod, types::core_v1::Volume volume);
// Whether the Pod has this claim as a volume. An ephemeral volume has only a claim that was made
// for its Pod, and never a namesake.
bool has_claim(const Object& pod, const Object& claim);
// The Pods of which has_claim() holds.
std::vector<Object> pods_with(const Object& claim, const View& view);

// Whether none of its containers runs or will run again. It needs container_state_fields().
bool has_stopped(const Object& pod);
FieldMask container_state_fields();

}  // namespace keelson::controller_manager::volumes

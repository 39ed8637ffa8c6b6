#pragma once

#include "keelson/cache/field_mask.h"
#include "keelson/types/core_v1.h"

namespace keelson::controller_manager::limits {

bool has_scopes(types::core_v1::ResourceQuotaSpec quota);
// Whether the object matches all of the quota's `scopes` and its `scopeSelector`. Only Pods and
// PersistentVolumeClaims match any.
bool is_in_scope(const Object& object, types::core_v1::ResourceQuotaSpec quota);

// What is_in_scope() reads.
FieldMask pod_scope_fields();
FieldMask claim_scope_fields();

}  // namespace keelson::controller_manager::limits

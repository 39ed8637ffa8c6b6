#pragma once

#include <span>
#include <string_view>

#include "keelson/api/schema.h"
#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// Kyverno's patchStrategicMerge: anchors first, then kustomize's merge. Any thread. The patch has
// its variables substituted. When its conditions are not met, the result equals `resource`, which
// is all that Kyverno reports: the rule is skipped with "no patches applied". `custom` is the
// schema of a resource whose kind is not built in.
Result<Value> patch_strategic_merge(const Value& resource, const Value& patch, Schema custom = {});

// Whether that merges the items of the list at this path by their names alone.
bool merges_by_name(const Value& resource, std::span<const std::string_view> path, Schema custom);

// Kyverno's patchesJson6902: YAML or JSON text with its variables substituted, or the parsed list.
Result<Value> patch_json6902(const Value& resource, const Value& patches);

}  // namespace keelson::policy

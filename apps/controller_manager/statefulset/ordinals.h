#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "keelson/controller/plan.h"
#include "keelson/types/apps_v1.h"

// What a StatefulSet's Pod gets from its ordinal.
namespace keelson::controller_manager {

// The ordinals that should have a Pod, from `first` up to but without `end`. A plain value.
struct OrdinalRange {
  explicit OrdinalRange(types::apps_v1::StatefulSetSpec spec);
  bool contains(std::int64_t ordinal) const { return ordinal >= first && ordinal < end; }

  std::int64_t first;
  std::int64_t end;
};

std::string pod_name_of(const Object& set, std::int64_t ordinal);
// Nothing unless the Pod has a name that the set would give.
std::optional<std::int64_t> ordinal_of(const Object& set, const Object& pod);
std::string claim_name_of(types::core_v1::PersistentVolumeClaim claim_template,
                          std::string_view pod_name);

// Whether it has the label by which a Service can select this one Pod.
bool has_identity(const Object& pod);
Object with_identity(const Object& pod, std::int64_t ordinal);

// A new Pod, with its name, its host name and a volume for each claim.
Object stateful_pod(const Object& set, const Value& pod_template, std::string_view revision,
                    std::int64_t ordinal);

// `verb` is "Create", "Update" or "Delete".
WriteEvents stateful_pod_events(const Object& set, std::string_view verb,
                                std::string_view pod_name);

}  // namespace keelson::controller_manager

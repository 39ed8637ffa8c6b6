#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "keelson/api/resource.h"
#include "keelson/value/value.h"

namespace keelson::policy::serve {

// A custom kind that `policy crds` defines. Constant: any thread.
struct CustomKind {
  enum class Role : std::uint8_t { policy, exception, global_entry, report };

  Role role;
  std::string_view group;
  std::string_view kind;
  std::string_view plural;
  std::string_view short_name;
  // Separated by commas. The first is stored, and watched where the cluster serves it.
  std::string_view versions;
  bool namespaced = false;

  // In its first version.
  Resource resource() const;
  // Its CustomResourceDefinition.
  Value definition() const;
  // The same as YAML, in which the versions share one schema.
  std::string definition_yaml() const;
};

// Policies run in this order, and then by name.
std::span<const CustomKind> custom_kinds();

// PolicyReport or ClusterPolicyReport, or their twins in openreports.io.
Resource report_resource(bool namespaced, bool openreports = false);
// Whether it is any of those four.
bool is_report(const Resource& resource);

}  // namespace keelson::policy::serve

#pragma once

#include <cstdint>
#include <span>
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
  // Its CustomResourceDefinition. Compiling checks a policy, so the schema leaves `spec` open.
  Value definition() const;
};

// Policies run in this order, and then by name.
std::span<const CustomKind> custom_kinds();

// PolicyReport or ClusterPolicyReport.
Resource report_resource(bool namespaced);

}  // namespace keelson::policy::serve

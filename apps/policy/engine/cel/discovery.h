#pragma once

#include <string_view>

#include "keelson/api/resource.h"

#include "apps/policy/engine/confined_cluster.h"

namespace keelson::policy {

// Finds a resource by its plural, as the CEL kinds name it, or by its kind, as a Cluster does. It
// asks the cluster only about groups that are not built in.
Result<Resource> find_api_resource(ConfinedCluster& cluster, std::string_view api_version,
                                   std::string_view name);

}  // namespace keelson::policy

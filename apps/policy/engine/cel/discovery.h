#pragma once

#include <string_view>

#include "keelson/api/resource.h"

#include "apps/policy/engine/confined_cluster.h"

namespace keelson::policy {

// The CEL kinds name resources by their plurals, and a Cluster by their kinds. `name` is either.
// It asks the cluster only about groups that are not built in.
Result<Resource> find_api_resource(ConfinedCluster& cluster, std::string_view api_version,
                                   std::string_view name);

}  // namespace keelson::policy

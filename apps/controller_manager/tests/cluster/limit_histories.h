#pragma once

#include "apps/controller_manager/tests/cluster/history.h"

namespace keelson::controller_manager::test::limits {

std::unique_ptr<History> make_quotas(History::Stage stage);
std::unique_ptr<History> make_autoscalers(History::Stage stage);

// A custom resource with a scale.
const Resource& herds();
// Call it before the programs start, since the original would notice it only after half a minute.
void install_herds(Cluster& cluster);

}  // namespace keelson::controller_manager::test::limits

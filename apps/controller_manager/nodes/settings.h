#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "keelson/command/command.h"

namespace keelson::controller_manager {

// What the flags say to the controllers for Nodes and address ranges. A plain value.
struct NodeSettings {
  // Bound to these fields.
  std::vector<Flag> flags();
  // Works out what follows from the flags. It fails, naming the flag, on a wrong value.
  Result<> complete();

  Duration monitor_period = 5s;
  Duration monitor_grace_period = 50s;
  Duration startup_grace_period = 1min;
  std::int64_t large_cluster_size = 50;
  // complete() reads these three from the texts below. The rates are in Nodes a second.
  double eviction_rate = 0.1;
  double secondary_eviction_rate = 0.01;
  double unhealthy_zone_threshold = 0.55;
  std::string eviction_rate_text = "0.1";
  std::string secondary_eviction_rate_text = "0.01";
  std::string unhealthy_zone_threshold_text = "0.55";

  // AddressPlan::of() checks the rest.
  bool allocate_node_cidrs = false;
  std::string cidr_allocator_type = "RangeAllocator";
  std::string cluster_cidr;
  std::string service_cluster_ip_range;
  // Zero stands for a flag that was not given.
  std::int64_t node_mask_size = 0;
  std::int64_t node_mask_size_ipv4 = 0;
  std::int64_t node_mask_size_ipv6 = 0;
};

}  // namespace keelson::controller_manager

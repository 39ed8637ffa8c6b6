#pragma once

#include <set>
#include <string>

#include "apps/proxy/store/cluster_cache.h"

namespace keelson::proxy::fleet {

// The value of --member-cache that stands for every resource.
inline constexpr std::string_view kAllResources = "*";

// What kAllResources stands for in one member. Immutable once published: any thread.
struct DiscoveredResources {
  // False until the member's discovery has answered.
  bool is_known = false;
  std::set<Resource> resources = {};
  // Why it is not known yet.
  std::string failure = {};
};

// Keeps `cache` at the resources that the member serves and lets the proxy list and watch, each in
// its preferred version, until the task is dropped. `cache` must outlive it. One loop.
Task<> cache_all_resources(std::string member, Client client, ClusterCache* cache,
                           Published<DiscoveredResources> discovered);

}  // namespace keelson::proxy::fleet

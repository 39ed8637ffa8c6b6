#pragma once

#include <map>
#include <string>
#include <vector>

#include "keelson/controller/controller.h"

// How many Pods the controllers of some Pods want in all. A budget in percent, or with
// maxUnavailable, is relative to that, so that neither missing Pods nor a rollout's surge move it.
namespace keelson::controller_manager {

// A plain value.
struct OwnerScales {
  // Looks the owners up in the caches, as far as they are of the built-in kinds.
  static OwnerScales of(const std::vector<Object>& pods, const View& view);
  std::int64_t total() const;

  // By UID. A Deployment stands for all its ReplicaSets.
  std::map<std::string, std::int64_t, std::less<>> replicas;
  // One Pod of each owner that no cache has. Only its scale subresource can tell.
  std::vector<Object> unresolved;
  bool has_unmanaged_pods = false;
};

// The caches that OwnerScales::of() reads.
std::vector<CacheOptions> owner_caches();

// Asks for the scale of each unresolved owner. An error that will not pass by itself has the
// code 404.
Task<Result<OwnerScales>> resolve_scales(OwnerScales scales, Client client);

}  // namespace keelson::controller_manager

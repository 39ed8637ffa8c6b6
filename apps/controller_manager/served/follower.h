#pragma once

#include <functional>
#include <set>

#include "keelson/controller/runtime.h"

#include "apps/controller_manager/served/kinds.h"

namespace keelson::controller_manager {

// Publishes the cluster's kinds as discovery gives them. One loop.
class KindsFollower {
 public:
  using OneLoop = void;

  // `on_change` is called after each publication, to give the controllers their new caches.
  KindsFollower(Runtime* runtime, Published<ServedKinds> kinds,
                std::function<Result<>()> on_change);

  // Waits for discovery's next change, or for its first answer, and acts on it.
  Task<Result<>> take_next();
  // Does that until it fails.
  static Task<Result<>> follow(KindsFollower follower);

 private:
  void note_lost_owners(const ServedKinds& before, ServedKinds& after);

  Runtime* runtime_;
  Published<ServedKinds> kinds_;
  std::function<Result<>()> on_change_;
  Published<ApiResources> discovery_;
  std::shared_ptr<const ApiResources> known_;
  // A CRD may leave its cache before its kind leaves discovery.
  std::shared_ptr<std::set<std::string>> crds_seen_ = std::make_shared<std::set<std::string>>();
};

}  // namespace keelson::controller_manager

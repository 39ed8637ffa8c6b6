#pragma once

#include "keelson/async/scope.h"
#include "keelson/async/threads.h"
#include "keelson/client/api_resources.h"

namespace keelson::controller {

// Publishes what the API server serves, whenever that changes.
class DiscoveryFollower {
 public:
  explicit DiscoveryFollower(Client client) { following_.spawn(follow(std::move(client))); }

  const Published<ApiResources>& resources() const { return resources_; }
  void note_change() {
    has_changed_ = true;
    changed_.notify();
  }

 private:
  Task<> follow(Client client);

  Published<ApiResources> resources_;
  bool has_changed_ = false;
  Signal changed_;
  Scope following_;
};

}  // namespace keelson::controller

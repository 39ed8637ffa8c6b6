#pragma once

#include <memory>
#include <set>

#include "keelson/controller/runtime.h"

#include "apps/policy/serve/global_entries.h"
#include "apps/policy/serve/policy_cache.h"

namespace keelson::policy::serve {

// What the controllers of DeletingPolicies go by. Immutable: any thread.
struct DeletingConfig {
  Settings settings;
  Globals globals;
  Published<std::shared_ptr<const PolicySet>> policy_set;
  // Each policy then runs at once, and only plans.
  bool is_dry_run = false;
  // The controller's own.
  Resource resource;
};

// Runs each DeletingPolicy on its schedule, on the replica that writes. One loop.
class Deleter {
 public:
  using OneLoop = void;

  // Both pointers must outlive it.
  Deleter(Runtime* runtime, PolicyCache* policy_cache, DeletingConfig config)
      : runtime_(runtime), policy_cache_(policy_cache), config_(std::move(config)) {}

  // Once the policy cache has a policy set. The task follows the later ones.
  Task<> start();

 private:
  void adopt(const std::shared_ptr<const PolicySet>& policy_set);
  Task<> follow();

  Runtime* runtime_;
  PolicyCache* policy_cache_;
  DeletingConfig config_;
  std::set<Resource> controlled_;
};

}  // namespace keelson::policy::serve

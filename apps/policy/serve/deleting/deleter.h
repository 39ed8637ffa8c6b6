#pragma once

#include <memory>
#include <set>

#include "keelson/controller/runtime.h"

#include "apps/policy/serve/global_entries.h"
#include "apps/policy/serve/keeper.h"

namespace keelson::policy::serve {

// What the controllers of DeletingPolicies go by. Immutable: any thread.
struct DeletingDuty {
  Settings settings;
  Globals globals;
  Published<std::shared_ptr<const Rulebook>> book;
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
  Deleter(Runtime* runtime, Keeper* keeper, DeletingDuty duty)
      : runtime_(runtime), keeper_(keeper), duty_(std::move(duty)) {}

  // Once the keeper has a rulebook. The task follows the later ones.
  Task<> start();

 private:
  void adopt(const std::shared_ptr<const Rulebook>& book);
  Task<> follow();

  Runtime* runtime_;
  Keeper* keeper_;
  DeletingDuty duty_;
  std::set<Resource> controlled_;
};

}  // namespace keelson::policy::serve

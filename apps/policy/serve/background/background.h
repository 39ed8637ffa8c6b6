#pragma once

#include <map>
#include <set>
#include <string>

#include "keelson/async/scope.h"
#include "keelson/controller/runtime.h"

#include "apps/policy/serve/background/reconcile_context.h"
#include "apps/policy/serve/policy_cache.h"

namespace keelson::policy::serve {

// Keeps the watches, the controllers and the checkpoint in step with the policy set, on the replica
// that writes. One loop.
class Background {
 public:
  using OneLoop = void;

  // The runtime must not run once this is dropped. A dry run leaves the checkpoint as it is.
  Background(Client client, Runtime* runtime, PolicyCache* policy_cache, Globals globals,
             Settings settings, bool is_dry_run);

  // Ends once the controllers have been added; it then goes on by itself.
  Task<> start();
  // Records how far the controllers have got.
  Task<> stop();

 private:
  Task<Result<>> read_checkpoint();
  Task<Result<>> write_checkpoint();
  Task<> load_checkpoint();
  Task<> save_checkpoint();
  Task<> follow_policy_set();
  Task<> keep_checkpoint();
  Task<> take_demands();
  void adopt(std::shared_ptr<const PolicySet> policy_set);
  Task<> confirm_deleted_rules();
  void record_progress();
  void record_targets();

  void arrange();
  void adjust_watches(BackgroundRules& background);
  void note_state(const Resource& resource);
  void add_controllers(const BackgroundRules& background);
  void add_once(std::string_view prefix, const Resource& resource, ControllerConfig config,
                Controller controller);
  void wake(const BackgroundRules& before, const BackgroundRules& after);
  void wake_all(std::string_view prefix, const Resource& resource);
  ControllerConfig config(Result<Plan> (*decide)(const Key&, ReconcileContext&),
                          ControllerConfig::Follows follows) const;

  Client client_;
  Runtime* runtime_;
  PolicyCache* policy_cache_;
  bool is_dry_run_;
  Mailbox<Resource> demands_{1024};
  ControllerConfig common_;
  std::shared_ptr<const PolicySet> policy_set_;
  Checkpoint checkpoint_;
  Checkpoint saved_;
  // Empty when a write has failed, and what is saved must be read again.
  std::string saved_version_;
  Instant doubts_until_;
  std::set<std::string> deleted_rules_;
  std::map<std::string, Instant> deleted_at_;
  std::set<Resource> discovered_;
  // The caches that this started, and those that it has ever listened to.
  std::set<Resource> started_;
  std::set<Resource> heard_;
  std::set<std::string> controllers_;
  Signal adopted_;
  Scope scope_;
};

}  // namespace keelson::policy::serve

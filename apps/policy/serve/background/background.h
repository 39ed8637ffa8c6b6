#pragma once

#include <set>

#include "keelson/async/scope.h"

#include "apps/policy/serve/background/checkpoint_store.h"
#include "apps/policy/serve/background/deleted_rules.h"
#include "apps/policy/serve/background/reconcile_context.h"
#include "apps/policy/serve/state/policy_cache.h"

namespace keelson::policy::serve {

// Publishes the rules that the background controllers go by, from the policies and the checkpoint,
// and brings the checkpoint up to date. It runs on the replica that holds the Lease. One loop.
class Background {
 public:
  using OneLoop = void;

  // The runtime must not run once this is dropped. A dry run leaves the checkpoint as it is.
  Background(const Client& client, Runtime* runtime, const PolicyCache* policy_cache,
             Globals globals, Mailbox<ObservedNeeds>::Sender observations, Settings settings,
             bool is_dry_run);

  // Ends once the controllers have been added; it then goes on by itself.
  Task<> start();
  // Records how far the controllers have got.
  Task<> stop();

 private:
  Task<> run();
  Task<> follow_policies();
  Task<> take_demands();
  void adopt_policies();
  void publish();
  void record_progress();
  void record_targets();
  Task<> save();

  Client client_;
  Runtime* runtime_;
  const PolicyCache* policy_cache_;
  Settings settings_;
  bool is_dry_run_;
  Mailbox<Resource> demands_{1024};
  Mailbox<ReportUpdate> report_updates_{32U << 20U};
  ControllerConfig common_;
  // Null until the checkpoint has been loaded.
  std::shared_ptr<const PolicySet> policy_set_;
  Checkpoint checkpoint_;
  CheckpointStore store_;
  DeletedRules deleted_rules_;
  std::set<Resource> discovered_;
  // For each binding, a digest of its rule and its triggers when its progress was last recorded.
  std::map<std::string, std::size_t> recorded_revisions_;
  int skipped_saves_ = 0;
  bool has_started_ = false;
  Signal changed_;
  Scope scope_;
};

}  // namespace keelson::policy::serve

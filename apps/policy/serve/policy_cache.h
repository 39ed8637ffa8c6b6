#pragma once

#include <map>
#include <memory>

#include "keelson/async/signal.h"
#include "keelson/async/threads.h"
#include "keelson/controller/runtime.h"

#include "apps/policy/serve/policy_set.h"
#include "apps/policy/serve/settings.h"

namespace keelson::policy::serve {

// Follows the cluster's policies, exceptions and kinds, on every replica. One loop.
class PolicyCache {
 public:
  using OneLoop = void;

  // The latest of what it knows. Any thread.
  struct Latest {
    Published<std::shared_ptr<const PolicySet>> policy_set;
    Published<Snapshot> namespaces;
  };

  // The runtime must not run once this is dropped.
  PolicyCache(Client client, Runtime* runtime, Settings settings);

  Task<> run();
  // Null until every policy has been read.
  const std::shared_ptr<const PolicySet>& policy_set() const { return policy_set_; }
  const Latest& latest() const { return latest_; }
  // The policy set, once it is another than `known` or the deadline has passed.
  Task<std::shared_ptr<const PolicySet>> next(std::shared_ptr<const PolicySet> known,
                                              Instant deadline = Instant::max());

 private:
  Task<> follow_catalog();
  void watch_custom_kinds();
  void note(const CustomKind& kind, std::span<const Change> changes);
  void mark_stale();
  bool is_loaded() const;
  PolicySet compile() const;
  void add_policies(PolicySet& policy_set, const Snapshot& policies) const;
  void add_exceptions(PolicySet& policy_set, const Snapshot& exceptions) const;

  Client client_;
  Runtime* runtime_;
  Settings settings_;
  std::shared_ptr<const Catalog> catalog_;
  std::map<const CustomKind*, Resource> watched_;
  std::vector<Object> former_;
  std::shared_ptr<const PolicySet> policy_set_;
  Latest latest_;
  bool is_stale_ = false;
  bool have_definitions_changed_ = false;
  Signal stale_;
  Signal definitions_changed_;
  Signal published_;
  Cache definitions_;
};

}  // namespace keelson::policy::serve

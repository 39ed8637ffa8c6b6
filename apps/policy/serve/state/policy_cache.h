#pragma once

#include <map>
#include <memory>

#include "keelson/async/scope.h"
#include "keelson/async/threads.h"
#include "keelson/controller/runtime.h"

#include "apps/policy/serve/state/kubernetes_policies.h"
#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/state/settings.h"

namespace keelson::policy::serve {

// Follows the cluster's policies, exceptions, kinds and configuration, on every replica. One loop.
class PolicyCache {
 public:
  using OneLoop = void;

  // The latest of what it knows. Any thread.
  struct Latest {
    Published<PolicySet> policy_set;
    Published<Snapshot> namespaces;
  };

  // The runtime must not run once this is dropped.
  PolicyCache(Client client, Runtime* runtime, Settings settings);

  const Latest& latest() const { return latest_; }
  // Ends once every policy has been read.
  Task<> loaded() const;
  // Whether the latest policy set is what the caches hold, and their watches work.
  bool is_current() const;

 private:
  Task<> follow_discovery();
  Task<> publish_changes();
  void watch_custom_kinds();
  void note(const CustomKind& kind, std::span<const Change> changes);
  void mark_stale();
  bool can_compile() const;
  PolicySet compile() const;
  void add_policies(PolicySet& policy_set, const Snapshot& policies) const;
  void add_exceptions(PolicySet& policy_set, const Snapshot& exceptions) const;

  Runtime* runtime_;
  Settings settings_;
  std::shared_ptr<const ApiResources> api_;
  // Null until the ConfigMap has been read, or is known to be absent.
  std::shared_ptr<const Configuration> configuration_;
  std::map<const CustomKind*, Resource> watched_;
  std::vector<Object> former_;
  Latest latest_;
  std::shared_ptr<const PolicySet> policy_set_ = latest_.policy_set.latest();
  bool is_stale_ = false;
  Signal stale_;
  KubernetesPolicies kubernetes_policies_;
  Scope scope_;
};

// Such as "scan pods/v1", for a controller of which each resource has its own.
std::string controller_name(std::string_view job, const Resource& resource);
// Runtime::set_controllers(), with a failure logged.
void set_controllers(Runtime& runtime, std::string_view group, std::vector<Controller> controllers);
// Keeps a copy of the controller for each kind of policy whose name ends with `kind_suffix`.
void control_policies(Runtime& runtime, const PolicySet& policy_set, std::string_view kind_suffix,
                      const Controller& controller);

}  // namespace keelson::policy::serve

#pragma once

#include <array>
#include <functional>
#include <memory>

#include "keelson/cache/cache.h"

#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/state/settings.h"

namespace keelson::policy::serve {

// Follows the ValidatingAdmissionPolicies and MutatingAdmissionPolicies whose label asks for
// reports. The API server enforces them, and keelson only scans with them. One loop.
class KubernetesPolicies {
 public:
  using OneLoop = void;

  KubernetesPolicies(Client client, std::function<void()> on_change)
      : client_(std::move(client)), on_change_(std::move(on_change)) {}

  // Starts the watches that are missing, and fills in the set's `kubernetes_policies`.
  void add_to(PolicySet& policy_set, const Settings& settings);

 private:
  struct Watches {
    std::unique_ptr<Cache> policies;
    // Only once there is a policy to bind.
    std::unique_ptr<Cache> bindings;
  };

  bool is_loaded(std::unique_ptr<Cache>& cache, Query query);
  PolicySet::Entry entry_of(const Object& policy, const Snapshot& bindings) const;

  Client client_;
  std::function<void()> on_change_;
  std::vector<PolicySet::Entry> compiled_;
  std::array<Watches, 2> watches_;
};

}  // namespace keelson::policy::serve

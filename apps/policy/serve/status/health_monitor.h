#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "keelson/async/scope.h"
#include "keelson/base/backoff.h"
#include "keelson/controller/runtime.h"

#include "apps/policy/serve/state/global_entries.h"
#include "apps/policy/serve/status/access_reviews.h"
#include "apps/policy/serve/status/health.h"

namespace keelson::policy::serve {

// The policies that the API server sends requests for. It is shared as a constant: any thread.
struct Registration {
  std::shared_ptr<const PolicySet> policy_set = std::make_shared<const PolicySet>();
  // Why the webhooks could not be registered.
  std::string problem;
};

// Works out which policies work, and says so in their status, in Events and in metrics. It asks
// about rights when policies or roles change. It runs on the replica that holds the Lease. One
// loop.
class HealthMonitor {
 public:
  using OneLoop = void;

  // The pointers must outlive it.
  HealthMonitor(const Client& client, Runtime* runtime, const Settings* settings,
                Published<GlobalEntryStates> entries);

  Mailbox<ObservedNeeds>::Sender observations() { return observations_.sender(); }
  // Follows the registration from now on, until stop().
  void start(Published<Registration> registration);
  void stop() { scope_.cancel(); }
  // For a dry run: logs every problem once, and fails, naming them, if some rules would not run.
  Task<Result<>> check(std::shared_ptr<const PolicySet> policy_set);

 private:
  // Which policies are judged again although they have not changed.
  enum class Again : std::uint8_t { none, those_lacking_rights, all };

  Task<> follow(Published<Registration> registration);
  Task<> take_observations();
  Task<> run();
  Again expire_answers();
  Task<> judge(std::shared_ptr<const Registration> registration, Again again);
  void watch_roles(std::string_view plural, bool namespaced);
  void start_controllers(const PolicySet& policy_set);

  Client client_;
  Runtime* runtime_;
  const Settings* settings_;
  Published<GlobalEntryStates> entries_;
  AccessReviews reviews_;
  Published<Health> health_;
  std::size_t revision_ = 0;
  std::shared_ptr<const Registration> registration_;
  // The one that `health_` is about.
  std::shared_ptr<const Registration> judged_;
  // The namespaces whose roles have changed; "" for the cluster's.
  std::set<std::string> changed_roles_;
  Mailbox<ObservedNeeds> observations_{1024};
  // By uid, until the policy is next judged.
  std::map<std::string, std::vector<Need>, std::less<>> observed_;
  Instant roles_settle_at_ = Instant::max();
  Instant retry_at_ = Instant::max();
  Instant expire_at_ = Instant::min();
  Backoff retries_{{.first = 2s, .longest = 2min, .jitter = 0}};
  Signal changed_;
  std::map<std::string_view, std::unique_ptr<Cache>> role_watches_;
  Scope scope_;
};

}  // namespace keelson::policy::serve

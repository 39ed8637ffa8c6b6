#pragma once

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <variant>

#include "keelson/async/scope.h"
#include "keelson/async/threads.h"
#include "keelson/base/metrics.h"
#include "keelson/controller/runtime.h"

#include "apps/policy/serve/admission/context.h"
#include "apps/policy/serve/admission/follow_up.h"
#include "apps/policy/serve/admission/review.h"
#include "apps/policy/serve/state/global_entries.h"
#include "apps/policy/serve/state/kyverno_metrics.h"
#include "apps/policy/serve/state/policy_cache.h"
#include "apps/policy/serve/state/shared_lookups.h"

namespace keelson::policy::serve {

// What a review leaves for the controllers' loop to do.
using ReviewOutput = std::variant<Event, FollowUpWork>;

// Answers reviews. One loop.
class AdmissionHandler {
 public:
  using OneLoop = void;

  // Any thread.
  struct Links {
    std::shared_ptr<const Settings> settings;
    // Its policy set is loaded.
    PolicyCache::Latest latest;
    Globals globals;
    // Weighed in bytes.
    Mailbox<ReviewOutput>::Sender output;
  };

  AdmissionHandler(Client client, Links links);

  Task<Result<AdmissionVerdict>> answer(AdmissionRequest admission);

 private:
  // How many Events there have been in the second that began then.
  struct EventCount {
    Instant since = Instant::min();
    int count = 0;
  };

  // The metrics of a rule's results with one status, for one kind of request.
  struct Tally {
    Status status;
    Operation operation;
    std::string kind;
    metrics::Counter own;
    ResultSeries kyvernos;
  };
  using Tallies = std::unordered_map<const Rule*, std::vector<Tally>>;

  // What is worked out once for each policy set.
  struct Prepared {
    std::shared_ptr<const PolicySet> policy_set;
    bool reads_roles = false;
    // The namespaces that have policies of their own.
    std::set<std::string, std::less<>> tenants;
    Tallies tallies;
    // A policy's Warning Events, and its Normal ones.
    std::unordered_map<const Policy*, std::array<EventCount, 2>> told;
  };

  Task<> maintain();
  void prepare();
  Task<Result<AdmissionVerdict>> answer_for_policy(AdmissionRequest admission);
  // Gives what is to be looked up before it is called again.
  Task<std::vector<ApiCall>> decide_once(Review* review, Instant deadline, Decision* decision);
  Task<Decision> decide_on_loop_or_pool(Review* review, Instant deadline);
  void record(const Review& review, const Decision& decision);
  void tell(const Review& review, const PolicyResult& outcome, bool is_allowed);
  void follow_up(const Review& review, const Decision& decision);

  Client client_;
  Links links_;
  Prepared prepared_;
  // Who keelson is to the API server.
  std::string username_;
  NamedConfigMaps config_maps_;
  std::shared_ptr<Bindings> bindings_;
  Pool pool_{std::max<std::size_t>(available_cores(), 2)};
  // So that whoever writes a namespaced policy cannot hold up the other namespaces' reviews.
  Pool tenant_pool_{std::max<std::size_t>(available_cores(), 2)};
  SharedLookups lookups_;
  SharedLookups tenant_lookups_;
  Instant use_pool_until_ = Instant::min();
  Scope maintaining_;
};

}  // namespace keelson::policy::serve

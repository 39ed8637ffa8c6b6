#pragma once

#include <array>
#include <memory>
#include <optional>
#include <unordered_map>

#include "keelson/async/scope.h"
#include "keelson/async/threads.h"
#include "keelson/base/metrics.h"
#include "keelson/controller/runtime.h"

#include "apps/policy/serve/admission/context.h"
#include "apps/policy/serve/admission/review.h"
#include "apps/policy/serve/global_entries.h"
#include "apps/policy/serve/keeper.h"

namespace keelson::policy::serve {

// Answers reviews, and does what follows from them. One loop.
class Admitter {
 public:
  using OneLoop = void;

  // The client is its own, so that no review waits behind a controller. The keeper has a rulebook.
  Admitter(Client client, Runtime* runtime, const Keeper* keeper, Globals globals,
           Settings settings);

  Task<Result<AdmissionVerdict>> answer(AdmissionRequest admission);
  // Ends when what follows from the reviews so far is done.
  Task<> drain() { return following_.join(); }

 private:
  // What is worked out once for each rulebook.
  struct Prepared {
    std::shared_ptr<const Rulebook> book;
    bool reads_roles = false;
    std::unordered_map<const Rule*, std::array<std::optional<metrics::Counter>, 5>> counters;
    std::unordered_map<const Policy*, Instant> told;
  };

  Task<> maintain();
  void prepare();
  Task<Result<AdmissionVerdict>> answer_for_policy(AdmissionRequest admission);
  Task<Decision> decide_somewhere(const Review* review);
  void record(const Review& review, const Decision& decision);
  void tell(const Review& review, const Policy& policy, const RuleResult& result);
  void follow_up(Review review, Decision decision);

  Client client_;
  Runtime* runtime_;
  const Keeper* keeper_;
  Globals globals_;
  std::shared_ptr<const Settings> settings_;
  Prepared prepared_;
  // Who keelson is to the API server.
  std::string username_;
  NamedConfigMaps config_maps_;
  std::shared_ptr<Bindings> bindings_;
  Pool pool_{std::max<std::size_t>(available_cores(), 2)};
  Instant use_pool_until_ = Instant::min();
  Semaphore following_turns_{16};
  Scope following_;
  Scope maintaining_;
};

}  // namespace keelson::policy::serve

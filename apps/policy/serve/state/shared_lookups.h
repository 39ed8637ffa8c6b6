#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "keelson/async/scope.h"
#include "keelson/async/signal.h"

#include "apps/policy/serve/state/lookups.h"

namespace keelson::policy::serve {

// Bounds the calls of all the reviews in hand, and makes one GET for those that want the same. A
// review joins only a call that has yet to be sent, so no answer is older than its request. One
// loop.
class SharedLookups {
 public:
  using OneLoop = void;

  // Lists may be large, so few are fetched at once.
  static constexpr std::size_t kListsAtOnce = 8;
  static constexpr std::size_t kOthersAtOnce = 128;

  // `name` is equal for equal calls. The caller stops waiting at the options' deadline.
  Task<Result<Value>> answer(LookupOptions options, std::string name, ApiCall call);

 private:
  struct Call {
    // The latest of its callers'.
    Instant deadline = Instant::min();
    std::optional<Result<Value>> answer;
    Signal answered;
  };

  Semaphore& turns_for(const ApiCall& call);
  Task<> send(Client client, const Settings* settings, std::string name, ApiCall call);

  std::map<std::string, std::shared_ptr<Call>> unsent_;
  std::multiset<std::string> sent_;
  Signal finished_;
  Semaphore list_turns_{kListsAtOnce};
  Semaphore api_turns_{kOthersAtOnce};
  // A silent service must hold up no call to the API server.
  Semaphore service_turns_{kOthersAtOnce};
  Scope sending_;
};

}  // namespace keelson::policy::serve

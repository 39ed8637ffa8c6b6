#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "keelson/cache/snapshot.h"
#include "keelson/client/api_resources.h"
#include "keelson/client/client.h"
#include "keelson/http/url.h"

#include "apps/policy/engine/cluster.h"
#include "apps/policy/serve/state/settings.h"

// Evaluating a policy never waits. It notes what it lacks, that is looked up, and it is evaluated
// again. evaluate_with_lookups() is the one place where that happens.
namespace keelson::policy::serve {

// The most that one review, or one run of a background rule, may look up.
inline constexpr std::size_t kMaxLookups = 1000;
inline constexpr std::size_t kMaxLookedUpBytes = 256U << 20U;
inline constexpr std::size_t kMaxServiceAnswerBytes = 8U << 20U;

// By the URL of a GET; see name_of_call().
using Answers = std::map<std::string, Result<Value>, std::less<>>;

// What is known beyond a request. A plain value.
struct LookupResults {
  Snapshot namespaces;
  // What watches keep current.
  std::shared_ptr<const Answers> watched;
  // GlobalContextEntries, by "entry" and "entry.projection".
  std::shared_ptr<const Answers> globals;
  Answers looked_up;
  // The size of all those answers, including any that were too large to keep.
  std::size_t looked_up_bytes = 0;
  // For what has lately been verified. evaluate_with_lookups() sets it.
  std::shared_ptr<const registry::Images> images;
};

// Answers from what has been looked up. One thread; both arguments must outlive it.
class LookupCluster : public Cluster {
 public:
  LookupCluster(const ApiResources& api, const LookupResults& lookups)
      : api_(api), lookups_(lookups) {}

  Result<Value> get(std::string_view api_version, std::string_view kind, std::string_view ns,
                    std::string_view name) override;
  Result<std::vector<Value>> list(std::string_view api_version, std::string_view kind,
                                  std::string_view ns) override {
    return select(api_version, kind, ns, {});
  }
  Result<std::vector<Value>> select(std::string_view api_version, std::string_view kind,
                                    std::string_view ns, const LabelSelector& labels) override;
  Result<Value> call(const ApiCall& call) override;
  Result<Value> global_entry(std::string_view name) override;
  Result<ImageAnswer> image(const ImageQuery& query) override;

  const ApiResources& api() const { return api_; }
  const std::vector<ApiCall>& wanted() const { return wanted_; }
  // The calls that would fetch again the attestations that came from the cache. Newer ones may
  // have replaced those, so make the calls before a request is refused for what they say.
  const std::vector<ApiCall>& refetches() const { return refetches_; }
  // Some answer was neither data nor "there is none", whatever the policy made of that.
  bool has_failed() const { return has_failed_; }

 protected:
  Result<Value> noting_failure(Result<Value> answer);

 private:
  const ApiResources& api_;
  const LookupResults& lookups_;
  std::vector<ApiCall> wanted_;
  std::vector<ApiCall> refetches_;
  bool has_failed_ = false;
};

Error not_loaded();
Error too_late();

class SharedLookups;

// Whether --allow-service-hosts has the host of a service.
bool may_call(const Settings& settings, const http::Url& url);

// One call to the API server, to a registry, or to a service that the settings allow.
Task<Result<Value>> perform(Client client, const Settings* settings, ApiCall call);

// Where one evaluation's lookups go. The pointers must outlive it. One loop.
struct LookupOptions {
  Client client;
  const Settings* settings = nullptr;
  // An answer that has not come by then is an error.
  Instant deadline;
  LookupResults* results = nullptr;
  // Shares the calls with other evaluations, when it is set.
  SharedLookups* shared = nullptr;
};

// Makes the calls side by side, and adds their answers to the results.
Task<> look_up(LookupOptions options, std::vector<ApiCall> calls);

// Calls `evaluate` until it wants nothing more. It gives the calls whose answers it lacked, or a
// task that does.
template <class Evaluate>
Task<> evaluate_with_lookups(LookupOptions options, Evaluate evaluate) {
  options.results->images = options.settings->images;
  while (true) {
    std::vector<ApiCall> wanted;
    if constexpr (std::same_as<decltype(evaluate()), std::vector<ApiCall>>) {
      wanted = evaluate();
    } else {
      wanted = co_await evaluate();
    }
    if (wanted.empty()) co_return;
    co_await look_up(options, std::move(wanted));
  }
}

// The same for a function of a LookupCluster, whose last result it gives.
template <class Evaluate, class R = std::invoke_result_t<Evaluate, LookupCluster&>>
Task<R> evaluate_with_lookups(LookupOptions options, std::shared_ptr<const ApiResources> api,
                              Evaluate evaluate) {
  R result;
  co_await evaluate_with_lookups(options, [&] {
    LookupCluster cluster(*api, *options.results);
    result = evaluate(cluster);
    return cluster.wanted();
  });
  co_return result;
}

}  // namespace keelson::policy::serve

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "keelson/cache/snapshot.h"
#include "keelson/client/client.h"

#include "apps/policy/engine/cluster.h"
#include "apps/policy/serve/catalog.h"
#include "apps/policy/serve/settings.h"

// Deciding never waits. It notes what it lacks, that is looked up, and it decides again.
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
  // Of all those answers, kept or not.
  std::size_t looked_up_bytes = 0;
};

// Answers from lookups' results. One thread; both arguments must outlive it.
class LookupCluster : public Cluster {
 public:
  LookupCluster(const Catalog& catalog, const LookupResults& lookups)
      : catalog_(catalog), lookups_(lookups) {}

  Result<Value> get(std::string_view api_version, std::string_view kind, std::string_view ns,
                    std::string_view name) override;
  Result<std::vector<Value>> list(std::string_view api_version, std::string_view kind,
                                  std::string_view ns) override;
  Result<Value> call(const ApiCall& call) override;
  Result<Value> global_entry(std::string_view name) override;

  const Catalog& catalog() const { return catalog_; }
  const std::vector<ApiCall>& wanted() const { return wanted_; }
  // Some answer was neither data nor "there is none", whatever the policy made of that.
  bool has_failed() const { return has_failed_; }

 protected:
  Result<Value> noting_failure(Result<Value> answer);

 private:
  const Catalog& catalog_;
  const LookupResults& lookups_;
  std::vector<ApiCall> wanted_;
  bool has_failed_ = false;
};

Error not_loaded();

// One call to the API server, or to a service that the settings allow.
Task<Result<Value>> perform(Client client, const Settings* settings, ApiCall call);

// Makes the calls side by side and adds their answers, which are errors for those that miss the
// deadline or find no room. Both pointers must outlive it.
Task<> look_up(Client client, const Settings* settings, std::vector<ApiCall> calls,
               Instant deadline, LookupResults* lookups);

}  // namespace keelson::policy::serve

#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/simulation/store.h"

namespace keelson::simulation {

// What docs/controller-manager/ promises of Pod garbage collection, of disruption budgets that
// select by the label "app", and of what each namespace is given. A copy is a backup of it.
class HousekeepingModel {
 public:
  static constexpr std::int64_t kMostFinishedPods = 2;
  static constexpr std::string_view kRootCa = "PEM";

  explicit HousekeepingModel(Store* store) : store_(store) {}

  Result<> observe(const Commit& commit);
  Result<> check_rest() const;

 private:
  // A Node's past, since a write may arrive long after the read that justified it.
  struct NodeHistory {
    std::optional<Instant> first_missing;
    // When each of these was last so. It is the far future while it still is.
    Instant missing_until = Instant::max();
    Instant out_of_service_until = Instant::min();
  };

  bool is_stranded(const Object& pod) const;
  Result<> judge_pod_write(const Commit& commit) const;
  Result<> check_budget(const Object& budget) const;

  Store* store_;
  std::map<std::string, NodeHistory, std::less<>> nodes_;
  std::set<std::string> finished_pods_;
};

}  // namespace keelson::simulation

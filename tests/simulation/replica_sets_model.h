#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/simulation/store.h"

namespace keelson::simulation {

// What docs/controller-manager/workloads.md promises of ReplicaSets whose selectors have only the
// label "app". A copy is a backup of it.
class ReplicaSetsModel {
 public:
  // `sets` is the resource of ReplicaSets, or of ReplicationControllers.
  ReplicaSetsModel(Store* store, Resource sets) : store_(store), resource_(std::move(sets)) {}

  // The program cannot know whether a write that it has sent will be made, or has been. For as long
  // as that may last, it may create or delete a Pod too many.
  void excuse_miscounts();
  Result<> observe(const Commit& commit);
  Result<> check_rest() const;

 private:
  // A ReplicaSet's past, since the program may act on any moment of it.
  struct History {
    std::string app;
    std::int64_t fewest_wanted = 0;
    std::int64_t most_wanted = 0;
    // The UIDs of all the Pods that it has ever controlled.
    std::set<std::string, std::less<>> pods;
    // When the program created or deleted each, by UID.
    std::map<std::string, Instant, std::less<>> created;
    std::map<std::string, Instant, std::less<>> deleted;
  };

  Result<> judge_creation(const Object& pod);
  Result<> judge_deletion(const Object& pod);
  Result<> judge_edit(const Object& before, const Object& after) const;
  Result<> check_set(const Object& set) const;

  Store* store_;
  Resource resource_;
  std::map<std::string, History, std::less<>> sets_;
  Instant excused_until_;
};

}  // namespace keelson::simulation

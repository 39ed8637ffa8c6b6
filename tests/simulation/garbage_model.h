#pragma once

#include <set>
#include <string>

#include "tests/simulation/scenario.h"

namespace keelson::simulation {

// What the garbage collector and the namespace controller promise, judged by the store as it is at
// the moment of each write.
class GarbageModel {
 public:
  explicit GarbageModel(Store* store) : store_(store) {}

  Result<> observe(const Commit& commit);
  Result<> check_rest() const;
  // For when discovery has been whole for a moment, and for a restore.
  void forget_undiscovered() { undiscovered_.clear(); }

 private:
  // Whether the owner is there and wants its dependent, or cannot be looked for.
  bool keeps(const Value& reference, const Object& dependent) const;
  const Object* owner_of(const Value& reference, const Object& dependent) const;
  std::vector<Object> everything() const;
  bool is_in_terminating_namespace(const Object& object) const;

  Result<> judge_delete(const Object& object) const;
  Result<> judge_edit(const Object& before, const std::optional<Object>& after) const;
  Result<> judge_finalization(const Object& ns) const;

  Store* store_;
  // The UIDs of the namespaces for which discovery has failed ever since their deletion.
  std::set<std::string, std::less<>> undiscovered_;
  // The UIDs of owners that have been deleted in the foreground.
  std::set<std::string, std::less<>> have_waited_;
};

}  // namespace keelson::simulation

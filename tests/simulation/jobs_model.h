#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/simulation/store.h"

namespace keelson::simulation {

// What docs/controller-manager/jobs.md promises of Jobs and their Pods, where an exit code of 3 is
// all that a failure policy ignores. A copy is a backup of it.
class JobsModel {
 public:
  explicit JobsModel(Store* store) : store_(store) {}

  Result<> observe(const Commit& commit);
  Result<> check_rest() const;

 private:
  struct History {
    Object latest;
    // The UIDs that its status has ever listed as succeeded, and as failed.
    std::map<std::string_view, std::set<std::string>> listed;
    std::set<std::string> succeeded_pods;
    std::set<std::string> failed_pods;
    // At some moment it had a Pod that it did not want. The program may act on any moment.
    bool had_surplus = false;
  };

  std::vector<Object> pods_of(const Object& job) const;
  void note_surplus(History& history) const;
  Result<> judge_status(History& history, const Object& job) const;
  Result<> judge_pod_write(const Commit& commit) const;
  Result<> check_job(const Object& job) const;

  Store* store_;
  std::map<std::string, History, std::less<>> jobs_;
};

// Whether the Job has this condition, with the status True.
bool job_is(const Object& job, std::string_view type);

}  // namespace keelson::simulation

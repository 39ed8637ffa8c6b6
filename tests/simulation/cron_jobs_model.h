#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/simulation/store.h"

namespace keelson::simulation {

// When the program may create and delete Jobs: for a CronJob, whose spec changes only in `suspend`,
// and at the end of a time to live. A copy is a backup of it.
class CronJobsModel {
 public:
  // Each CronJob has this annotation, with the times in its schedule.
  static constexpr std::string_view kDueAnnotation = "due";

  explicit CronJobsModel(Store* store) : store_(store) {}

  // A create that the program has sent may yet be made. For as long as that may last, a run may be
  // repeated, or overlap another.
  void excuse_repeats();
  Result<> observe(const Commit& commit);
  Result<> check_rest() const;

 private:
  struct History {
    Object latest;
    std::set<std::string> started;
    // The UIDs of its Jobs that have ended, by their condition.
    std::map<std::string_view, std::set<std::string>> ended;
  };

  Result<> judge_start(History& history, const Object& job);
  Result<> check_cron_job(const Object& cron_job) const;

  Store* store_;
  std::map<std::string, History, std::less<>> cron_jobs_;
  Instant excused_until_;
};

}  // namespace keelson::simulation

#include "tests/simulation/cron_jobs_model.h"

#include <algorithm>

#include "keelson/async/loop.h"
#include "keelson/base/text.h"
#include "keelson/types/batch_v1.h"

#include "tests/simulation/jobs_model.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

using types::batch_v1::CronJob;
using types::batch_v1::Job;

// "Complete", "Failed" or empty.
std::string_view outcome_of_job(const Object& job) {
  if (job_is(job, "Complete")) return "Complete";
  return job_is(job, "Failed") ? "Failed" : "";
}

std::int64_t history_limit(const Object& cron_job, std::string_view outcome) {
  const auto spec = CronJob(cron_job).spec();
  return outcome == "Failed" ? spec.failed_jobs_history_limit()
                             : spec.successful_jobs_history_limit();
}

bool has_outlived_ttl(const Object& job) {
  const auto conditions = Job(job).status().conditions();
  if (outcome_of_job(job).empty() || !Job(job).spec().has_ttl_seconds_after_finished())
    return false;
  return parse_timestamp(conditions[conditions.size() - 1].last_transition_time()).value() +
             std::chrono::seconds(Job(job).spec().ttl_seconds_after_finished()) <=
         wall_time();
}

}  // namespace

void CronJobsModel::excuse_repeats() { excused_until_ = now() + 3min; }

Result<> CronJobsModel::observe(const Commit& commit) {
  const Object& object = commit.latest();
  if (object.kind() == "CronJob") {
    cron_jobs_.try_emplace(std::string(object.uid()), History{object}).first->second.latest =
        object;
    if (commit.actor == Actor::program &&
        (!commit.after || object["spec"] != (*commit.before)["spec"]))
      return finding(kTrespass, object, "is a user's");
  }
  if (object.kind() != "Job") return {};
  const auto owner = cron_jobs_.find(object.metadata()["ownerReferences"][0]["uid"].as_string());
  History* history = owner != cron_jobs_.end() ? &owner->second : nullptr;
  const std::string_view outcome = outcome_of_job(object);
  if (history != nullptr && !outcome.empty()) history->ended[outcome].emplace(object.uid());
  if (commit.actor != Actor::program) return {};
  if (!commit.before) {
    return history != nullptr ? judge_start(*history, object)
                              : finding(kWrongState, object, "was made for no CronJob");
  }
  const bool is_deleted = !commit.after || object.is_deleting() != commit.before->is_deleting();
  if (!is_deleted || has_outlived_ttl(object)) return {};
  if (history != nullptr &&
      (outcome.empty()
           ? CronJob(history->latest).spec().concurrency_policy() == "Replace"
           : std::ssize(history->ended[outcome]) > history_limit(history->latest, outcome))) {
    return {};
  }
  return finding(kTrespass, object, "was deleted before its time");
}

Result<> CronJobsModel::judge_start(History& history, const Object& job) {
  const Object& cron_job = history.latest;
  const std::string time(job.annotation("batch.kubernetes.io/cronjob-scheduled-timestamp").value());
  if (!cron_job.annotation(kDueAnnotation)->contains(time) || time > format_timestamp(wall_time()))
    return finding(kWrongState, job, "is not due");
  const bool is_first = history.started.insert(time).second;
  if (now() < excused_until_) return {};
  if (!is_first) return finding(kWrongState, job, "was run twice");
  if (CronJob(cron_job).spec().concurrency_policy() != "Forbid") return {};
  for (const auto& [key, other] : store_->all(Job::resource())) {
    if (other.uid() != job.uid() && other.is_controlled_by(cron_job) && !other.is_deleting() &&
        outcome_of_job(other).empty()) {
      return finding(kWrongState, job, "overlaps another run");
    }
  }
  return {};
}

Result<> CronJobsModel::check_rest() const {
  for (const auto& [key, job] : store_->all(Job::resource())) {
    if (has_outlived_ttl(job)) return finding(kWrongState, job, "has outlived its time to live");
  }
  for (const auto& [key, cron_job] : store_->all(CronJob::resource())) {
    KEELSON_CHECK(check_cron_job(cron_job));
  }
  return {};
}

// The rest has lasted beyond every time in the schedule.
Result<> CronJobsModel::check_cron_job(const Object& cron_job) const {
  const CronJob typed(cron_job);
  std::map<std::string_view, std::set<std::string_view>> jobs;
  for (const auto& [key, job] : store_->all(Job::resource())) {
    if (job.is_controlled_by(cron_job)) jobs[outcome_of_job(job)].insert(job.uid());
  }
  std::set<std::string_view> listed;
  for (const auto reference : typed.status().active()) listed.insert(reference.uid());
  if (listed != jobs[""]) return finding(kWrongState, cron_job, "lists the wrong Jobs as active");
  for (const std::string_view outcome : {"Complete", "Failed"}) {
    if (std::ssize(jobs[outcome]) > history_limit(cron_job, outcome))
      return finding(kWrongState, cron_job, "keeps too many Jobs");
  }
  const bool is_held =
      typed.spec().suspend() || (typed.spec().concurrency_policy() == "Forbid" && !listed.empty());
  const std::string_view last_due = split(*cron_job.annotation(kDueAnnotation), ',').back();
  if (is_held || typed.status().last_schedule_time() == last_due) return {};
  return finding(kWrongState, cron_job, "has missed its last run");
}

}  // namespace keelson::simulation

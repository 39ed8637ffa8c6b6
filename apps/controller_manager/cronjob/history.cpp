#include "apps/controller_manager/cronjob/history.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "keelson/base/text.h"

#include "apps/controller_manager/job/conditions.h"
#include "apps/controller_manager/workloads/ownership.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager {
namespace {

using types::batch_v1::CronJob;
using types::batch_v1::Job;

// Nothing for a Job that the schedule did not start, as by `kubectl create job --from`. Without
// the annotation the name must do, unless its number is too small to be one of this CronJob's.
std::optional<Timestamp> scheduled_time_of(const Object& job, const Object& cron_job) {
  auto time = time_in(job.annotation(kScheduledTimestamp).value_or(""));
  if (!time) {
    const auto minute = parse_integer(job.name().substr(job.name().rfind('-') + 1));
    if (!minute || !std::in_range<std::int32_t>(*minute)) return std::nullopt;
    time = seconds_after(Timestamp(), *minute * 60);
    const CronJob typed(cron_job);
    if (time < time_in(typed.status().last_schedule_time(typed.metadata().creation_timestamp())))
      return std::nullopt;
  }
  return job.name() == scheduled_job_name(cron_job, *time) ? time : std::nullopt;
}

Value reference_to_job(const Object& job) {
  return Value::map({{"apiVersion", "batch/v1"},
                     {"kind", "Job"},
                     {"namespace", job.ns()},
                     {"name", job.name()},
                     {"uid", job.uid()},
                     {"resourceVersion", job.resource_version()}});
}

// Notes the end of a Job that has finished, and gives whether it has.
bool note_if_finished(const Object& job, const Object& cron_job, Plan& notes) {
  const auto ended = final_condition(job);
  if (!ended) return false;
  notes.note(cron_job, "SawCompletedJob",
             fmt::format("Saw completed job: {}, condition: {}", job.name(), ended->type()));
  return true;
}

// What stays of status.active. `were_replaced` says that a newer run has deleted these Jobs.
std::vector<Value> still_active(const Object& cron_job, bool were_replaced, const View& view,
                                CronHistory& history) {
  std::vector<Value> kept;
  for (const auto reference : CronJob(cron_job).status().active()) {
    const Key key(cron_job.ns(), reference.name());
    const std::optional<Object> job = view.get(Job::resource(), key);
    if (!job || job->uid() != reference.uid()) {
      // A cache may be too old to have it, and the policy Forbid rests on this list.
      history.doubts.require_absent(Job::resource(), key, reference.uid());
      if (!were_replaced) {
        history.notes.note(cron_job, "MissingJob",
                           fmt::format("Active job went missing: {}", reference.name()));
      }
      continue;
    }
    const bool is_own = job->is_controlled_by(cron_job);
    if (were_replaced && (!is_own || job->is_deleting())) continue;
    if (is_own && note_if_finished(*job, cron_job, history.notes)) continue;
    kept.push_back(reference.value());
    if (is_own) history.active.push_back(*job);
  }
  return kept;
}

}  // namespace

std::string scheduled_job_name(const Object& cron_job, Timestamp scheduled) {
  return fmt::format("{}-{}", cron_job.name(), scheduled.time_since_epoch() / 1min);
}

// A new Job enters the status in the run after its creation, when the cache shows its UID. That is
// also how one is found after a crash.
CronHistory CronHistory::of(const Object& cron_job, std::optional<Timestamp> last_started,
                            const View& view) {
  const CronJob typed(cron_job);
  const auto recorded = time_in(typed.status().last_schedule_time());
  CronHistory history{
      .status = typed.status().value(),
      .last_schedule = std::max(recorded, last_started),
      .jobs = find_controlled(view, Job::resource(), cron_job.ns(), cron_job.uid())};
  std::set<std::string_view> listed;
  for (const auto reference : typed.status().active()) listed.insert(reference.uid());

  std::vector<Object> started;
  auto last_success = time_in(typed.status().last_successful_time());
  for (const Object& job : history.jobs) {
    if (job_condition(job, "Complete"))
      last_success = std::max(last_success, time_in(Job(job).status().completion_time()));
    const auto scheduled = scheduled_time_of(job, cron_job);
    const bool is_new = scheduled > recorded && scheduled <= view.time();
    if (is_new) history.last_schedule = std::max(history.last_schedule, scheduled);
    if (listed.contains(job.uid())) continue;
    if (is_new && note_if_finished(job, cron_job, history.notes)) continue;
    if (final_condition(job) || job.is_deleting()) continue;
    // A run's time may be recorded before the cache shows its Job, and a create that timed out may
    // take effect after the next run's.
    if (scheduled && (scheduled <= view.time() || scheduled == recorded)) {
      started.push_back(job);
    } else {
      history.doubts.warn(
          cron_job, "UnexpectedJob",
          fmt::format("Saw a job that the controller did not create or forgot: {}", job.name()));
    }
  }
  const bool were_replaced =
      typed.spec().concurrency_policy() == "Replace" && history.last_schedule != recorded;
  std::vector<Value> active = still_active(cron_job, were_replaced, view, history);
  for (const Object& job : started) {
    active.push_back(reference_to_job(job));
    history.active.push_back(job);
  }

  Value& status = history.status;
  status = active.empty() ? status.without("active")
                          : status.with("active", Value::array(std::move(active)));
  if (history.last_schedule)
    status = status.with("lastScheduleTime", format_timestamp(*history.last_schedule));
  if (last_success) status = status.with("lastSuccessfulTime", format_timestamp(*last_success));
  return history;
}

Plan trim_history(const Object& cron_job, const std::vector<Object>& jobs) {
  const auto spec = CronJob(cron_job).spec();
  Plan plan;
  for (const auto& [outcome, limit] :
       {std::pair("Complete", spec.successful_jobs_history_limit(std::ssize(jobs))),
        std::pair("Failed", spec.failed_jobs_history_limit(std::ssize(jobs)))}) {
    std::vector<Object> ended;
    for (const Object& job : jobs) {
      if (job_condition(job, outcome) && !job.is_deleting()) ended.push_back(job);
    }
    if (limit < 0 || std::ssize(ended) <= limit) continue;
    // Timestamps in UTC sort as text.
    std::ranges::sort(ended, {}, [](const Object& job) {
      const auto status = Job(job).status();
      return std::tuple(!status.has_start_time(), status.start_time(), job.name());
    });
    for (const Object& job : std::span(ended).first(ended.size() - limit))
      delete_scheduled_job(plan, job);
  }
  return plan;
}

// The delete names the Job's version, so it fails if the Job has just finished or been orphaned.
void delete_scheduled_job(Plan& plan, const Object& job) {
  plan.remove(job).with_events({.success_reason = "SuccessfulDelete",
                                .success_prefix = "Deleted job ",
                                .failure_reason = "FailedDelete",
                                .failure_prefix = "Error deleting job: "});
}

}  // namespace keelson::controller_manager

#include "apps/controller_manager/cronjob/controller.h"

#include <algorithm>

#include "keelson/base/schedule.h"
#include "keelson/base/text.h"
#include "keelson/types/batch_v1.h"

#include "apps/controller_manager/cronjob/history.h"
#include "apps/controller_manager/workloads/ownership.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager {
namespace {

using types::batch_v1::CronJob;
using types::batch_v1::Job;

bool has_missed_many(const Schedule& schedule, Timestamp after, Timestamp now) {
  std::optional<Timestamp> time = after;
  for (int missed = 0; missed <= 100; ++missed) {
    time = schedule.next_after(*time);
    if (!time || *time > now) return false;
  }
  return true;
}

// Nothing, and a warning, when it cannot be followed.
std::optional<Schedule> schedule_of(const Object& cron_job, const TimeZone& default_zone,
                                    Plan& plan) {
  const auto spec = CronJob(cron_job).spec();
  const Result<TimeZone> zone =
      spec.has_time_zone() ? TimeZone::load(spec.time_zone()) : default_zone;
  if (!zone) {
    plan.warn(cron_job, "UnknownTimeZone", "invalid timeZone: " + zone.error().message());
    return std::nullopt;
  }
  const Result<Schedule> schedule = Schedule::parse_for_cron_job(spec.schedule(), *zone);
  if (!schedule) {
    plan.warn(cron_job, "UnparseableSchedule",
              fmt::format("unparseable schedule: {} : {}", quote(spec.schedule()),
                          schedule.error().message()));
    return std::nullopt;
  }
  if (spec.schedule().contains("TZ")) {
    plan.warn(cron_job, "UnsupportedSchedule",
              "Kubernetes does not support TZ or CRON_TZ in a schedule: use spec.timeZone");
  }
  return *schedule;
}

// The time of the run to start now, if there is one. Of several that were missed it is the latest.
// The plan gets the timer for the next.
std::optional<Timestamp> due_run(const Object& cron_job, const Schedule& schedule,
                                 const CronHistory& history, Timestamp now, Plan& plan) {
  const CronJob typed(cron_job);
  const Timestamp since =
      history.last_schedule.value_or(time_in(typed.metadata().creation_timestamp()).value_or(now));
  const std::optional<Timestamp> due = schedule.last_between(since, now);
  const std::optional<Timestamp> next = schedule.next_after(due.value_or(since));
  if (next) {
    plan.requeue_after(*next - now).waiting_for("its next run, at " + format_timestamp(*next));
  } else {
    plan.warn(cron_job, "InvalidSchedule",
              fmt::format("invalid schedule: {} is never due", quote(typed.spec().schedule())));
  }
  if (!due) return std::nullopt;
  Timestamp earliest = since;
  if (typed.spec().has_starting_deadline_seconds())
    earliest = std::max(earliest, seconds_after(now, -typed.spec().starting_deadline_seconds()));
  if (*due <= earliest) return std::nullopt;
  if (has_missed_many(schedule, earliest, now)) {
    plan.warn(cron_job, "TooManyMissedTimes",
              "too many missed start times. Set or decrease .spec.startingDeadlineSeconds or check "
              "clock skew");
  }
  return due;
}

// The template's spec is copied whole, with any fields that keelson does not know.
Object job_from_template(const Object& cron_job, Timestamp scheduled) {
  const auto spec = CronJob(cron_job).spec();
  Object job = Object::make(Job::resource(), cron_job.ns(), scheduled_job_name(cron_job, scheduled))
                   .with({"spec"}, spec.job_template().spec().value());
  for (const std::string_view field : {"labels", "annotations"}) {
    const Value& given = spec.job_template().metadata().value()[field];
    if (given.size() > 0) job = job.with({"metadata", field}, given);
  }
  const TimeZone zone = TimeZone::load(spec.time_zone()).value_or(TimeZone());
  return job.with_annotation(kScheduledTimestamp, zone.format(scheduled)).controlled_by(cron_job);
}

// Adds the writes that start a run, unless something stands in its way.
void start_run(const Object& cron_job, Timestamp scheduled, const CronHistory& history,
               const View& view, Plan& plan) {
  const std::string name = scheduled_job_name(cron_job, scheduled);
  if (const auto namesake = view.get(Job::resource(), cron_job.ns(), name)) {
    if (!namesake->is_controlled_by(cron_job)) {
      plan.warn(cron_job, "FailedCreate",
                fmt::format("Error creating job: {} exists, and is not this CronJob's", name));
    }
    return;
  }
  const std::string_view policy = CronJob(cron_job).spec().concurrency_policy();
  if (policy == "Forbid" && history.status.contains("active")) {
    plan.note(
            cron_job, "JobAlreadyActive",
            "Not starting job because prior execution is running and concurrency policy is Forbid")
        .waiting_for("its active Job to finish, since concurrencyPolicy is Forbid");
    return;
  }
  if (policy == "Forbid" && history.last_schedule) {
    const Key previous(cron_job.ns(), scheduled_job_name(cron_job, *history.last_schedule));
    if (!view.get(Job::resource(), previous)) plan.require_absent(Job::resource(), previous);
  }
  for (const Object& job : history.active) {
    if (policy == "Replace" && !job.is_deleting()) delete_scheduled_job(plan, job);
  }
  plan.create(job_from_template(cron_job, scheduled))
      .with_events({.success_reason = "SuccessfulCreate",
                    .success_prefix = "Created job ",
                    .failure_reason = "FailedCreate",
                    .failure_prefix = "Error creating job: "})
      // The Job may be deleted before the cache has shown it, and must not be run again.
      .remember(Value::map({{"uid", cron_job.uid()}, {"started", format_timestamp(scheduled)}}));
}

std::optional<Timestamp> last_started(const Object& cron_job, const Value& memory) {
  if (memory["uid"].as_string() != cron_job.uid()) return std::nullopt;
  return time_in(memory["started"].as_string());
}

}  // namespace

Result<Plan> reconcile_cron_job(const Object& cron_job, View& view, const TimeZone& default_zone) {
  const std::optional<Timestamp> started = last_started(cron_job, view.remembered());
  const CronHistory history = CronHistory::of(cron_job, started, view);
  Plan plan = history.doubts;
  // From here on the status knows, and whoever sets its time back wants another run.
  if (started <= time_in(CronJob(cron_job).status().last_schedule_time())) plan.remember(nullptr);
  Plan timer;
  if (CronJob(cron_job).spec().suspend()) {
    plan.waiting_for("spec.suspend to be false");
  } else if (!cron_job.is_deleting()) {
    const std::optional<Schedule> schedule = schedule_of(cron_job, default_zone, plan);
    const auto due = schedule ? due_run(cron_job, *schedule, history, view.time(), timer)
                              : std::optional<Timestamp>();
    if (due) start_run(cron_job, *due, history, view, plan);
  }
  // The cache may not yet show that the CronJob was suspended, has run, or keeps more Jobs.
  const Plan trimming = cron_job.is_deleting() ? Plan() : trim_history(cron_job, history.jobs);
  const bool starts = !plan.writes().empty();
  if (starts || !trimming.writes().empty()) plan.require_unchanged(cron_job);
  // The next run must report the new Job anyway, so one write then reports everything. A Job is
  // reported before it is deleted, or its success would be lost.
  if (!starts || view.last_failure())
    plan.finally(
        Plan(history.notes).replace_status(cron_job, history.status).in_parallel(trimming));
  return std::move(plan.finally(timer));
}

Controller cron_job_controller() {
  return {.name = "cronjob",
          .resource = CronJob::resource(),
          .reconcile = ObjectReconciler(reconcile_cron_job, TimeZone::local()),
          // CronJobs are cached whole: each run needs the template, and each update sends it.
          .caches = {{.query = {.resource = CronJob::resource()}},
                     {.query = {.resource = Job::resource()},
                      .indexes = {controller_index()},
                      .fields = {"metadata.ownerReferences",
                                 "metadata.annotations[batch.kubernetes.io/"
                                 "cronjob-scheduled-timestamp]",
                                 "status.conditions.type", "status.conditions.status",
                                 "status.startTime", "status.completionTime"}}}};
}

}  // namespace keelson::controller_manager

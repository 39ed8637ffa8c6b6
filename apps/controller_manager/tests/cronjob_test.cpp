#include <gtest/gtest.h>

#include "apps/controller_manager/cronjob/controller.h"
#include "apps/controller_manager/tests/batch_objects.h"

namespace keelson::controller_manager::test {
namespace {

// It was made at 00:00:30, and is due at each full hour. 01:00 is the Unix minute 28972860.
Object hourly(std::string_view patch = "{}") {
  return patched(Object(yaml(R"(
    {apiVersion: batch/v1, kind: CronJob,
     metadata: {namespace: shop, name: c, uid: c-1, creationTimestamp: "2025-02-01T00:00:30Z"},
     spec: {schedule: "0 * * * *", successfulJobsHistoryLimit: 1, failedJobsHistoryLimit: 0,
            jobTemplate: {metadata: {labels: {a: b}}, spec: {fromTheFuture: 1}}},
     status: {}})")),
                 patch);
}

Plan cron_plan(std::string_view time, const std::vector<Object>& objects, Value memory = {},
               const TimeZone& zone = {}) {
  View view =
      View::of(objects, cron_job_controller().caches, std::move(memory), {.time = at(time)});
  return reconcile_cron_job(objects.front(), view, zone).value();
}

// The Job of that time's run, which has ended with this condition unless it is empty.
Object run_of(std::string_view time, std::string_view outcome = {}) {
  const Object made = cron_plan(time, {hourly()}).writes().front().object;
  Object stored = made.with({"metadata", "uid"}, time);
  if (outcome.empty()) return stored;
  return patched(stored, fmt::format(R"({{status: {{conditions: [{{type: {0}, status: "True"}}],
                                           startTime: "{1}", completionTime: "{1}"}}}})",
                                     outcome, format_timestamp(at(time))));
}

// With the status that it has after the run of 01:00 has started.
Object running_at_one(std::string_view patch = "{}") {
  return hourly(patch).with({"status"},
                            status_written(cron_plan("01:00:01", {hourly(), run_of("01:00:00")})));
}

TEST(CronJob, StartsOneJobWhenItIsDueAndThenReportsIt) {
  const Plan early = cron_plan("00:59:00", {hourly()});
  EXPECT_EQ(summary_of(early), "");
  EXPECT_EQ(early.requeue_delay(), 1min);

  const Plan due = cron_plan("01:00:00", {hourly("{spec: {timeZone: Europe/Paris}}")});
  ASSERT_EQ(summary_of(due), "read c, create c-28972860");
  const Object& made = due.writes()[0].object;
  EXPECT_EQ(made["spec"], yaml("{fromTheFuture: 1}"));
  EXPECT_EQ(made.labels(), yaml("{a: b}"));
  EXPECT_EQ(made.annotation("batch.kubernetes.io/cronjob-scheduled-timestamp"),
            "2025-02-01T02:00:00+01:00");

  EXPECT_EQ(running_at_one()["status"]["lastScheduleTime"], "2025-02-01T01:00:00Z");
  EXPECT_EQ(running_at_one()["status"]["active"][0]["uid"], "01:00:00");
  EXPECT_EQ(summary_of(cron_plan("01:30:00", {running_at_one(), run_of("01:00:00")})), "");
  // The Job was deleted before the cache showed it.
  EXPECT_EQ(summary_of(cron_plan("01:00:01", {hourly()}, *due.memory())), "status c");
}

TEST(CronJob, RunsAgainWhenItsLastScheduleTimeIsSetBack) {
  const Value started = *cron_plan("01:00:00", {hourly()}).memory();
  const Plan recorded = cron_plan("01:00:01", {running_at_one(), run_of("01:00:00")}, started);
  EXPECT_EQ(summary_of(cron_plan("01:05:00", {hourly()}, recorded.memory().value_or(started))),
            "read c, create c-28972860");
}

TEST(CronJob, ListsARunThatAppearsAfterALaterOne) {
  const Object ran_at_two = hourly(R"({status: {lastScheduleTime: "2025-02-01T02:00:00Z"}})");
  const Value status = status_written(cron_plan("02:00:30", {ran_at_two, run_of("01:00:00")}));
  EXPECT_EQ(status["active"][0]["uid"], "01:00:00");
  EXPECT_EQ(status["lastScheduleTime"], "2025-02-01T02:00:00Z");
}

TEST(CronJob, KnowsARunByItsNameAlone) {
  const Object bare = run_of("01:00:00").without({"metadata", "annotations"});
  EXPECT_EQ(status_written(cron_plan("01:00:01", {hourly(), bare})), running_at_one()["status"]);
  const Plan manual = cron_plan("00:30:00", {hourly(), bare.with({"metadata", "name"}, "c-1")});
  EXPECT_EQ(summary_of(manual) + event_reasons(manual), "UnexpectedJob");
}

TEST(CronJob, MakesUpOnlyTheLatestMissedRunWithinItsDeadline) {
  EXPECT_EQ(summary_of(cron_plan("03:20:00", {hourly()})), "read c, create c-28972980");
  const Object strict = hourly("{spec: {startingDeadlineSeconds: 600}}");
  EXPECT_EQ(summary_of(cron_plan("03:09:00", {strict})), "read c, create c-28972980");
  EXPECT_EQ(summary_of(cron_plan("03:11:00", {strict})), "");
  const Plan late =
      cron_plan("03:20:00", {hourly(R"({status: {lastScheduleTime: "1980-01-01T00:00:00Z"}})")});
  EXPECT_EQ(summary_of(late), "read c, create c-28972980");
  EXPECT_EQ(event_reasons(late), "TooManyMissedTimes");
  EXPECT_EQ(summary_of(cron_plan("03:20:00", {hourly("{spec: {suspend: true}}")})), "");
}

TEST(CronJob, UsesTheProcessesZoneUnlessItNamesOne) {
  const TimeZone india = TimeZone::load("Asia/Kolkata").value();
  EXPECT_EQ(cron_plan("00:10:00", {hourly()}, {}, india).requeue_delay(), 20min);
  EXPECT_EQ(cron_plan("00:10:00", {hourly("{spec: {timeZone: UTC}}")}, {}, india).requeue_delay(),
            50min);
}

TEST(CronJob, FollowsItsConcurrencyPolicy) {
  const Object first = run_of("01:00:00");
  EXPECT_EQ(summary_of(cron_plan("02:00:00", {running_at_one(), first})),
            "read c, create c-28972920");
  const Object forbids = running_at_one("{spec: {concurrencyPolicy: Forbid}}");
  const Plan forbidden = cron_plan("02:00:00", {forbids, first});
  EXPECT_EQ(summary_of(forbidden) + event_reasons(forbidden), "JobAlreadyActive");
  EXPECT_TRUE(summary_of(cron_plan("02:00:00", {forbids})).starts_with("read c-28972860"));
  // A crash came before the status had the first Job.
  EXPECT_EQ(
      summary_of(cron_plan("02:00:00", {hourly("{spec: {concurrencyPolicy: Forbid}}"), first})),
      "status c");

  const Object replaces = running_at_one("{spec: {concurrencyPolicy: Replace}}");
  EXPECT_EQ(summary_of(cron_plan("02:00:00", {replaces, first})),
            "read c, delete c-28972860, create c-28972920");
  const Plan after = cron_plan("02:00:01", {replaces, run_of("02:00:00")});
  EXPECT_EQ(status_written(after)["active"].size(), 1U);
  EXPECT_EQ(event_reasons(after), "");
}

TEST(CronJob, ReportsAJobBeforeItTrimsTheHistory) {
  const Plan plan =
      cron_plan("03:30:00", {running_at_one(), run_of("01:00:00", "Complete"),
                             run_of("02:00:00", "Complete"), run_of("03:00:00", "Failed")});
  EXPECT_EQ(summary_of(plan), "read c, status c, delete c-28972860, delete c-28972980");
  EXPECT_EQ(status_written(plan), yaml(R"({lastScheduleTime: "2025-02-01T03:00:00Z",
                                           lastSuccessfulTime: "2025-02-01T02:00:00Z"})"));
  const Plan missing = cron_plan("01:30:00", {running_at_one()});
  EXPECT_EQ(summary_of(missing), "read c-28972860, status c");
  EXPECT_EQ(event_reasons(missing), "MissingJob");
}

TEST(CronJob, WarnsOfWhatItCannotFollowAndLeavesOthersJobsAlone) {
  const auto outcome = [](std::string_view patch, std::vector<Object> jobs = {}) {
    jobs.insert(jobs.begin(), hourly(patch));
    const Plan plan = cron_plan("01:00:00", jobs);
    return summary_of(plan) + event_reasons(plan);
  };
  EXPECT_EQ(outcome("{spec: {schedule: soon}}"), "UnparseableSchedule");
  EXPECT_EQ(outcome("{spec: {schedule: '0 0 30 2 *'}}"), "InvalidSchedule");
  EXPECT_EQ(outcome("{spec: {timeZone: Mars/Olympus}}"), "UnknownTimeZone");
  EXPECT_EQ(outcome("{spec: {schedule: 'TZ=UTC 0 5 * * *'}}"), "UnsupportedSchedule");
  EXPECT_EQ(outcome("{}", {run_of("01:00:00", "Failed").without({"metadata", "ownerReferences"})}),
            "FailedCreate");
  EXPECT_EQ(outcome("{spec: {suspend: true}}", {job().controlled_by(hourly())}), "UnexpectedJob");
}

}  // namespace
}  // namespace keelson::controller_manager::test

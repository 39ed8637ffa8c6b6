#include <gtest/gtest.h>

#include "apps/controller_manager/job/controller.h"
#include "apps/controller_manager/job/index_set.h"
#include "apps/controller_manager/tests/batch_objects.h"

namespace keelson::controller_manager::test {
namespace {

// A Job and its Pods, on which each plan is carried out. The Pods are named p0, p1 and so on.
class JobTest : public ::testing::Test {
 protected:
  void start(std::string_view spec) {
    objects_ = {patched(job(R"({metadata: {uid: work-1},
                                spec: {selector: {matchLabels: {app: web}}, backoffLimit: 6}})"),
                        fmt::format("{{spec: {}}}", spec))};
    memory_ = {};
    made_ = 0;
  }

  Plan decide(std::optional<Failure> failure = {}, std::string_view name = "work") {
    View view = View::of(objects_, job_controller().caches, memory_,
                         {.time = now_, .last_failure = std::move(failure)});
    return reconcile_job(Key("shop", name), view).value();
  }
  // Makes only the first `writes`, as if the process then crashed.
  std::string run(std::size_t writes = SIZE_MAX) {
    plan_ = decide();
    const bool is_whole = writes >= plan_.writes().size();
    for (const Write& write :
         std::span(plan_.writes()).first(std::min(writes, plan_.writes().size())))
      carry_out(write);
    memory_ = is_whole ? plan_.memory().value_or(memory_) : Value();
    return summary_of(plan_);
  }
  void settle() {
    for (int runs = 0; !run().empty(); ++runs) ASSERT_LT(runs, 10);
  }

  Object& named(std::string_view name) {
    const auto found = std::ranges::find(objects_, name, &Object::name);
    if (found == objects_.end()) fatal(fmt::format("there is no {}", name));
    return *found;
  }
  void edit(std::string_view name, std::string_view patch) {
    named(name) = patched(named(name), patch);
  }
  void exit_with(std::string_view name, int code) {
    edit(name, fmt::format(R"({{status: {{phase: {}, containerStatuses: [
                                {{name: main, state: {{terminated: {{exitCode: {}, finishedAt: "{}"}}}}}}]}}}})",
                           code == 0 ? "Succeeded" : "Failed", code, format_timestamp(now_)));
  }
  Value status() { return named("work")["status"]; }
  // As in "1 active, 2 succeeded, 0 failed: FailureTarget BackoffLimitExceeded".
  std::string state() {
    const Value now = status();
    std::string text = fmt::format("{} active, {} succeeded, {} failed", now["active"].as_integer(),
                                   now["succeeded"].as_integer(), now["failed"].as_integer());
    const auto conditions = now["conditions"].items();
    if (conditions.empty()) return text;
    return fmt::format("{}: {} {}", text, conditions.back()["type"].as_string(),
                       conditions.back()["reason"].as_string());
  }

  std::vector<Object> objects_;
  Plan plan_;
  Value memory_;
  Timestamp now_ = at("00:00:00");

 private:
  // A deleted Pod stays as terminating until the test ends it.
  void carry_out(const Write& write) {
    if (write.verb == Write::Verb::create) {
      const std::string name = fmt::format("p{}", made_++);
      objects_.push_back(write.object.with({"metadata", "name"}, name)
                             .with({"metadata", "uid"}, name)
                             .with({"metadata", "creationTimestamp"}, format_timestamp(now_))
                             .with({"status", "phase"}, "Pending"));
      return;
    }
    Object& object = named(write.object.name());
    object = write.verb == Write::Verb::remove
                 ? object.with({"metadata", "deletionTimestamp"}, format_timestamp(now_))
                 : edited_by(write, object);
  }

  int made_ = 0;
};

TEST(IndexSet, ReadsAndWritesRanges) {
  IndexSet set = IndexSet::parse("7-20,x,0,2-3,5-4,30", 10);
  EXPECT_EQ(set.text(), "0,2,3,7-9");
  EXPECT_EQ(set.first_missing(3, 12), (std::vector<std::int64_t>{1, 4, 5}));
  set.add(1);
  set.add(IndexSet::parse("5-8", 10));
  EXPECT_EQ(set.text(), "0-3,5-9");
  EXPECT_EQ(set.size(), 9);
  EXPECT_TRUE(set.contains(5) && !set.contains(4) && !set.contains(10));
  EXPECT_EQ(set.first_missing(9, 11), (std::vector<std::int64_t>{4, 10}));
}

TEST_F(JobTest, RunsItsPodsAndCountsThemInThreeSteps) {
  start("{completions: 2, parallelism: 1, template: {spec: {fromTheFuture: 1}}}");
  EXPECT_EQ(run(), "create work-, status work");
  EXPECT_EQ(named("p0").metadata()["finalizers"], yaml("[batch.kubernetes.io/job-tracking]"));
  EXPECT_EQ(named("p0")["spec"]["fromTheFuture"], 1);
  EXPECT_EQ(status(), yaml(R"({active: 1, ready: 0, terminating: 0, uncountedTerminatedPods: {},
                               startTime: "2025-02-01T00:00:00Z"})"));
  EXPECT_EQ(run(), "");
  exit_with("p0", 0);
  EXPECT_EQ(run(), "create work-, status work, edit p0");
  EXPECT_EQ(status()["uncountedTerminatedPods"], yaml("{succeeded: [p0]}"));
  exit_with("p1", 0);
  EXPECT_EQ(run(), "status work, edit p1");
  EXPECT_EQ(state(), "0 active, 1 succeeded, 0 failed: SuccessCriteriaMet CompletionsReached");
  EXPECT_EQ(run(), "status work");
  EXPECT_EQ(state(), "0 active, 2 succeeded, 0 failed: Complete CompletionsReached");
  EXPECT_EQ(status()["completionTime"], "2025-02-01T00:00:00Z");
  EXPECT_EQ(event_reasons(plan_), "Completed");
  EXPECT_TRUE(decide().empty());
}

TEST_F(JobTest, CountsEachPodOnceThroughACrashAtAnyWrite) {
  for (std::size_t writes = 0; writes < 5; ++writes) {
    start("{completions: 9, parallelism: 3}");
    settle();
    exit_with("p0", 0);
    exit_with("p1", 1);
    named("p2") = named("p2").with({"metadata", "deletionTimestamp"}, format_timestamp(now_));
    run(writes);
    std::erase_if(objects_, [](const Object& each) {
      return each.kind() == "Pod" && each.metadata()["finalizers"].size() == 0;
    });
    now_ += 1h;
    settle();
    EXPECT_EQ(state(), "3 active, 1 succeeded, 2 failed") << writes;
  }
}

TEST_F(JobTest, AsksTheServerAboutWhatAnotherProcessMayHaveCounted) {
  start("{completions: 3, parallelism: 1}");
  settle();
  exit_with("p0", 0);
  memory_ = {};
  edit("work", "{status: {uncountedTerminatedPods: {failed: [not-cached]}}}");
  EXPECT_EQ(run(), "read , read p0, read work, create work-, status work, edit p0");
}

TEST_F(JobTest, BacksOffUntilTheLimitAlsoAfterARestart) {
  start("{completions: 1, backoffLimit: 2}");
  settle();
  for (const auto& [pod, wait] : {std::pair("p0", 10s), std::pair("p1", 20s)}) {
    exit_with(pod, 1);
    settle();
    EXPECT_EQ(plan_.requeue_delay(), wait);
    memory_ = {};
    now_ += wait - 1s;
    EXPECT_EQ(run(), "");
    now_ += 1s;
    settle();
  }
  exit_with("p2", 1);
  run();
  run();
  EXPECT_EQ(state(), "0 active, 0 succeeded, 3 failed: Failed BackoffLimitExceeded");
  EXPECT_EQ(event_reasons(plan_), "BackoffLimitExceeded");
}

TEST_F(JobTest, StoresWhyItFailsBeforeItDeletesAndWaitsForItsPods) {
  start("{completions: 1, backoffLimit: 2, template: {spec: {restartPolicy: OnFailure}}}");
  settle();
  edit("p0", "{status: {phase: Running, containerStatuses: [{restartCount: 2}]}}");
  EXPECT_EQ(run(), "read work, status work, edit p0, delete p0");
  settle();
  EXPECT_EQ(state(), "0 active, 0 succeeded, 1 failed: FailureTarget BackoffLimitExceeded");
  exit_with("p0", 137);
  settle();
  EXPECT_EQ(state(), "0 active, 0 succeeded, 1 failed: Failed BackoffLimitExceeded");
}

TEST_F(JobTest, IsSuspendedWithoutFailuresAndResumesWithAWholeDeadline) {
  start("{completions: 1, activeDeadlineSeconds: 60}");
  settle();
  edit("work", "{spec: {suspend: true}}");
  EXPECT_EQ(run(), "read work, edit p0, delete p0, status work");
  EXPECT_EQ(plan_.writes().back().events->success_reason, "Suspended");
  exit_with("p0", 137);
  now_ += 1h;
  settle();
  EXPECT_EQ(state(), "0 active, 0 succeeded, 0 failed: Suspended JobSuspended");
  edit("work", "{spec: {suspend: false}}");
  settle();
  EXPECT_EQ(state(), "1 active, 0 succeeded, 0 failed: Suspended JobResumed");
  EXPECT_EQ(plan_.requeue_delay(), 60s);
  now_ += 60s;
  settle();
  EXPECT_EQ(state(), "0 active, 0 succeeded, 1 failed: FailureTarget DeadlineExceeded");
}

TEST_F(JobTest, TracksAPodAgainWhoseDeletionACrashPrevented) {
  start("{completions: 1, activeDeadlineSeconds: 9223372036854775807}");
  settle();
  edit("work", "{spec: {suspend: true}}");
  run(1);
  edit("work", "{spec: {suspend: false}}");
  settle();
  exit_with("p0", 0);
  settle();
  EXPECT_EQ(state(), "0 active, 1 succeeded, 0 failed: Complete CompletionsReached");
}

TEST_F(JobTest, LosesThePodsThatHaveDoneLeastWhenScaledDown) {
  start("{completions: 9, parallelism: 2}");
  settle();
  now_ += 1s;
  edit("work", "{spec: {parallelism: 4}}");
  settle();
  edit("p3", "{spec: {nodeName: a}}");
  edit("work", "{spec: {parallelism: 3}}");
  EXPECT_EQ(run(), "read work, edit p2, delete p2, status work");
}

TEST_F(JobTest, WithoutCompletionsEndsWhenOnePodHasSucceededAndAllHaveEnded) {
  start("{parallelism: 2}");
  settle();
  exit_with("p0", 0);
  settle();
  EXPECT_EQ(state(), "1 active, 1 succeeded, 0 failed");
  exit_with("p1", 1);
  settle();
  EXPECT_EQ(state(), "0 active, 1 succeeded, 1 failed: Complete CompletionsReached");
}

TEST_F(JobTest, ReportsOnlyThePodsThatExistAfterARefusal) {
  start("{completions: 2, parallelism: 2}");
  const Plan plan = decide(Failure{Error("exceeded quota", "Forbidden", 403), Write::Verb::create});
  EXPECT_TRUE(plan.writes().back().is_final);
  EXPECT_FALSE(status_written(plan).contains("active"));
  EXPECT_EQ(plan.final_requeue_delay(), 1min);
}

TEST_F(JobTest, FollowsItsFailurePolicyAndReplacesOnlyPodsThatHaveEnded) {
  start(R"({completions: 1, podFailurePolicy: {rules: [
              {action: Ignore, onPodConditions: [{type: Preempted, status: "True"}]},
              {action: FromTheFuture, onExitCodes: {operator: In, values: [3]}},
              {action: FailJob, onExitCodes: {containerName: other, operator: In, values: [3]}},
              {action: FailJob, onExitCodes: {operator: NotIn, values: [3]}}]}})");
  settle();
  edit("p0", R"({metadata: {deletionTimestamp: "2025-02-01T00:00:00Z"},
                 status: {conditions: [{type: Preempted, status: "True"}]}})");
  now_ += 1h;
  EXPECT_EQ(run(), "status work");
  EXPECT_EQ(status()["terminating"], 1);
  for (const auto& [pod, code] : {std::pair("p0", 9), std::pair("p1", 3), std::pair("p2", 9)}) {
    exit_with(pod, code);
    now_ += 1h;
    settle();
  }
  EXPECT_EQ(state(), "0 active, 0 succeeded, 2 failed: Failed PodFailurePolicy");
  EXPECT_EQ(
      status()["conditions"][1]["message"],
      "Container main for pod shop/p2 failed with exit code 9 matching FailJob rule at index 3");
}

TEST_F(JobTest, GivesEachIndexOnePodAndGrowsAndShrinks) {
  start("{completionMode: Indexed, completions: 3, parallelism: 3}");
  EXPECT_EQ(run(), "create work-0-, create work-1-, create work-2-, status work");
  EXPECT_EQ(named("p1")["spec"]["hostname"], "work-1");
  EXPECT_EQ(named("p1").label("batch.kubernetes.io/job-completion-index"), "1");
  EXPECT_EQ(named("p1")["spec"]["containers"][0]["env"][0]["name"], "JOB_COMPLETION_INDEX");
  objects_.push_back(patched(named("p0"), R"({metadata: {name: twin, uid: twin,
                                              creationTimestamp: "2025-02-01T00:00:09Z"}})"));
  exit_with("p2", 0);
  EXPECT_EQ(run(), "read work, edit twin, delete twin, status work, edit p2");
  EXPECT_EQ(status()["completedIndexes"], "2");
  edit("work", "{spec: {completions: 1, parallelism: 1}}");
  EXPECT_EQ(run(), "read work, edit p1, delete p1, status work");
  EXPECT_EQ(state(), "1 active, 0 succeeded, 0 failed");
  edit("work", "{spec: {completions: 3, parallelism: 3}}");
  EXPECT_EQ(run(), "create work-1-, create work-2-, status work");
}

TEST_F(JobTest, KeepsTheFailuresOfEachIndexInItsPods) {
  start(R"({completionMode: Indexed, completions: 3, parallelism: 3, backoffLimitPerIndex: 1,
            podFailurePolicy: {rules: [{action: FailIndex, onExitCodes: {operator: In, values: [2]}},
                                       {action: Ignore, onExitCodes: {operator: In, values: [3]}}]}})");
  settle();
  exit_with("p0", 1);
  exit_with("p1", 2);
  exit_with("p2", 3);
  EXPECT_EQ(run(), "status work, edit p1");
  EXPECT_EQ(plan_.requeue_delay(), 10s);
  now_ += 10s;
  settle();
  EXPECT_EQ(named("p3").annotation("batch.kubernetes.io/job-index-failure-count"), "1");
  EXPECT_EQ(named("p4").annotation("batch.kubernetes.io/job-index-ignored-failure-count"), "1");
  exit_with("p3", 1);
  exit_with("p4", 0);
  settle();
  EXPECT_EQ(state(), "0 active, 1 succeeded, 3 failed: Failed FailedIndexes");
  EXPECT_EQ(status()["failedIndexes"], "0,1");

  start(R"({completionMode: Indexed, completions: 3, parallelism: 2, backoffLimitPerIndex: 0,
            maxFailedIndexes: 0})");
  settle();
  exit_with("p0", 1);
  settle();
  EXPECT_EQ(state(), "0 active, 0 succeeded, 2 failed: FailureTarget MaxFailedIndexesExceeded");
}

TEST_F(JobTest, SucceedsEarlyByItsPolicy) {
  start(R"({completionMode: Indexed, completions: 4, parallelism: 4, successPolicy: {rules: [
              {succeededIndexes: "0,3"}, {succeededIndexes: "1-3", succeededCount: 2}]}})");
  settle();
  exit_with("p0", 0);
  exit_with("p1", 0);
  settle();
  EXPECT_EQ(state(), "2 active, 2 succeeded, 0 failed");
  exit_with("p2", 0);
  settle();
  exit_with("p3", 137);
  settle();
  EXPECT_EQ(state(), "0 active, 3 succeeded, 0 failed: Complete SuccessPolicy");
  EXPECT_EQ(status()["conditions"][1]["message"], "Matched rules at index 1");
}

TEST_F(JobTest, HandlesAtMost500PodsInOneRun) {
  start("{completions: 600, parallelism: 600}");
  run();
  EXPECT_EQ(plan_.writes().size(), 501U);
  settle();
  edit("work", "{spec: {activeDeadlineSeconds: 0}}");
  run();
  EXPECT_EQ(status()["uncountedTerminatedPods"]["failed"].size(), 500U);
  settle();
  EXPECT_EQ(status()["failed"], 600);
}

TEST_F(JobTest, AdoptsAndReleasesWithTheFinalizer) {
  start("{completions: 2, parallelism: 1}");
  settle();
  objects_.push_back(endpoints::test::pod(7, "{status: {phase: Succeeded}}"));
  edit("p0", "{metadata: {labels: {app: debug}}}");
  settle();
  EXPECT_EQ(named("p0").metadata()["finalizers"].size(), 0U);
  EXPECT_EQ(state(), "1 active, 1 succeeded, 0 failed");
}

TEST_F(JobTest, ReleasesThePodsThatNoJobWillCount) {
  start("{completions: 1}");
  settle();
  edit("work", "{spec: {managedBy: example.com/other}, status: null}");
  EXPECT_TRUE(decide().empty());
  edit("work", "{metadata: {uid: work-2}}");
  EXPECT_EQ(summary_of(decide()), "read work, edit p0");
  edit("p0", "{metadata: {ownerReferences: null}}");
  EXPECT_EQ(summary_of(decide({}, "")), "edit p0");

  start("{completions: 2, parallelism: 1}");
  settle();
  edit("work", endpoints::test::kDeleting);
  EXPECT_EQ(run(), "edit p0");
}

TEST_F(JobTest, RunsWithAnEmptySelectorAndAdoptsNothing) {
  start("{completions: 1, selector: {matchLabels: null}}");
  objects_.push_back(endpoints::test::pod(7));
  EXPECT_EQ(run(), "create work-, status work");
  EXPECT_EQ(run(), "");
}

TEST_F(JobTest, IsNotHeldUpByAFinalizerThatCannotBeRemoved) {
  const Failure denied{Error("a webhook denied the request", "", 400), Write::Verb::update};
  start("{completions: 2, parallelism: 2}");
  settle();
  edit("work", "{spec: {suspend: true}}");
  run(1);
  Plan plan = decide(denied);
  EXPECT_TRUE(summary_of(plan).ends_with("edit p1, delete p1, status work, delete p0"));
  EXPECT_TRUE(plan.writes().back().is_final);

  start("{completions: 1}");
  settle();
  edit("work", "{spec: {activeDeadlineSeconds: 0}}");
  EXPECT_FALSE(decide(denied).writes().back().is_final);
  run(1);
  plan = decide(denied);
  EXPECT_TRUE(summary_of(plan).ends_with("edit p0, delete p0"));
  EXPECT_TRUE(plan.writes().back().is_final);

  // The Pod is now that of an earlier Job with the same name.
  edit("work", "{metadata: {uid: work-2}, spec: {activeDeadlineSeconds: null}, status: null}");
  EXPECT_EQ(summary_of(decide(denied)), "create work-, status work");
  EXPECT_EQ(summary_of(decide()), "read work, edit p0");
}

TEST_F(JobTest, StillBacksOffWhenTheRunThatCountedAFailureHasFailed) {
  start("{completions: 1}");
  settle();
  const Value before = memory_;
  exit_with("p0", 1);
  run();
  memory_ = before;
  const Plan plan = decide(Failure{Error("the reply was lost"), Write::Verb::update});
  EXPECT_EQ(summary_of(plan), "status work");
  EXPECT_EQ(plan.requeue_delay(), 10s);
}

TEST_F(JobTest, WarnsOfWhatItCannotFollow) {
  start("{selector: {matchExpressions: [{key: a, operator: Near}]}}");
  EXPECT_EQ(run() + event_reasons(plan_), "InvalidSelector");
  start("{completionMode: Sharded}");
  EXPECT_EQ(run() + event_reasons(plan_), "UnknownCompletionMode");
}

}  // namespace
}  // namespace keelson::controller_manager::test

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/limits/quota/controller.h"
#include "apps/controller_manager/limits/quota/settlement.h"
#include "apps/controller_manager/limits/quota/tally.h"
#include "apps/controller_manager/limits/quota/usage.h"
#include "apps/controller_manager/tests/objects.h"

namespace keelson::controller_manager::limits::quota_test {
namespace {

using endpoints::test::pod;
using test::patched;
using test::yaml;

const Timestamp kNow = parse_timestamp("2025-03-01T00:00:00Z").value();

Object quota(std::string_view patch) {
  return patched(
      Object(yaml("{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: q}}")),
      patch);
}

Plan plan_for(const Object& limited, std::vector<Object> objects, const Value& memory = {},
              Timestamp now = kNow, const std::optional<Failure>& failure = {}) {
  const Published<ServedKinds> kinds(ServedKinds::from(std::make_shared<const ApiResources>(
      ApiResources{.entries = {{resources::secrets(), {"delete", "list", "watch"}}},
                   .failed_group_versions = {"broken.example.com/v1"}})));
  const Controller controller = quota_controller(kinds, {});
  objects.push_back(limited);
  View view = View::of(objects, controller.caches, memory, {.time = now, .last_failure = failure});
  return std::get<ObjectReconciler>(controller.reconcile)(limited, view).value();
}

std::string used_by(const Plan& plan) {
  return plan.writes().empty() ? "no write" : to_json(plan.writes()[0].patch["status"]["used"]);
}

TEST(Quota, CountsAPodAtItsBusiestMoment) {
  const Object limited = quota("{spec: {hard: {cpu: '9', limits.cpu: '9'}}}");
  EXPECT_EQ(used_by(plan_for(limited, {pod(1, R"({spec: {overhead: {cpu: 10m},
      containers: [{name: a, resources: {requests: {cpu: 100m}}}],
      initContainers: [{name: b, restartPolicy: Always, resources: {requests: {cpu: 200m}}},
                       {name: c, resources: {requests: {cpu: 500m}}},
                       {name: d, restartPolicy: Always, resources: {requests: {cpu: 50m}}}]}})")})),
            R"({"cpu":"710m","limits.cpu":"0"})");
}

TEST(Quota, TellsResizedPodsFromTheirSiblings) {
  const auto resized = [](int number, std::string_view status) {
    return patched(
        pod(number, "{spec: {containers: [{name: a, resources: {requests: {cpu: 2}}}]}}"),
        fmt::format("{{status: {}}}", status));
  };
  EXPECT_EQ(used_by(plan_for(
                quota("{spec: {hard: {cpu: '99'}}}"),
                {resized(1, "{}"),
                 resized(2, "{containerStatuses: [{name: a, resources: {requests: {cpu: 30}}}]}"),
                 resized(3, "{containerStatuses: [{name: a, resources: {requests: {cpu: 100m}}}]}"),
                 resized(4, R"({containerStatuses: [{name: a, resources: {requests: {cpu: 100m}}}],
                          conditions: [{type: PodResizePending, reason: Infeasible}]})")})),
            R"({"cpu":"34100m"})");
}

TEST(Quota, StopsCountingAPodThatOutstaysItsGracePeriod) {
  const Object limited = quota("{spec: {hard: {pods: '9'}}}");
  const Object stuck = pod(
      1,
      R"({metadata: {deletionTimestamp: "2025-03-01T00:00:00Z", deletionGracePeriodSeconds: 30}})");
  const Plan early = plan_for(limited, {stuck});
  EXPECT_EQ(used_by(early), R"({"pods":"1"})");
  EXPECT_EQ(early.requeue_delay(), 30s);
  EXPECT_EQ(used_by(plan_for(limited, {stuck}, {}, kNow + 30s)), R"({"pods":"0"})");
}

TEST(Quota, LeavesAnEqualAmountInTheFormThatItHas) {
  const Object limited =
      quota("{spec: {hard: {memory: 1Gi}}, status: {hard: {memory: 1Gi}, used: {memory: '2048'}}}");
  EXPECT_EQ(used_by(plan_for(limited, {pod(1, "{spec: {resources: {requests: {memory: 2Ki}}}}")})),
            "no write");
}

TEST(Quota, NamesABrokenGroupAndCountsTheRest) {
  const Object limited = quota(R"({spec: {hard: {secrets: "5", count/a.broken.example.com: "5"}},
                                   status: {used: {count/a.broken.example.com: "3"}}})");
  const Plan first = plan_for(limited, {});
  EXPECT_EQ(used_by(first), R"({"secrets":"0"})");
  EXPECT_TRUE(first.events().empty());
  const Plan later = plan_for(limited, {}, first.memory().value(), kNow + 10s);
  ASSERT_EQ(later.events().size(), 1U);
  EXPECT_TRUE(later.events()[0].message.contains("broken.example.com/v1"));
}

TEST(Quota, NeedsThePodsDetailsOnlyForResourcesAndScopes) {
  EXPECT_FALSE(needs_pod_details(
      quota("{spec: {hard: {pods: 1, requests.storage: 1, count/jobs.batch: 1}}}")));
  EXPECT_TRUE(needs_pod_details(quota("{spec: {hard: {requests.example.com/gpu: 1}}}")));
  EXPECT_TRUE(needs_pod_details(quota("{spec: {hard: {pods: 1}, scopes: [BestEffort]}}")));
  const Object lean = usage_caches({}, false).front().project(pod(1));
  EXPECT_FALSE(lean.value().contains("spec"));
}

Object with_used(std::string_view pods) {
  return quota("{spec: {hard: {pods: '9'}}, status: {hard: {pods: '9'}}}")
      .with({"status", "used", "pods"}, pods);
}

TEST(Quota, ReleasesWhatWentThoughAsMuchCameMeanwhile) {
  const Value memory = plan_for(with_used("2"), {pod(1), pod(2)}).memory().value();
  const Object namesake = pod(2).with({"metadata", "uid"}, "another");
  for (const Object& successor : {pod(0), pod(3), namesake}) {
    const Plan plan = plan_for(with_used("3"), {pod(1), successor}, memory);
    EXPECT_EQ(used_by(plan), R"({"pods":"2"})");
    EXPECT_TRUE(plan.live_reads().empty());
  }
  // The charge for a Pod that has yet to show stays.
  EXPECT_EQ(used_by(plan_for(with_used("4"), {pod(1), pod(3)}, memory)), R"({"pods":"3"})");
}

TEST(Quota, LetsASurplusGrowOldThroughConflicts) {
  Value memory = plan_for(with_used("0"), {}).memory().value();
  memory = plan_for(with_used("1"), {}, memory).memory().value();
  const auto after = [&](const Failure& failure) {
    return used_by(plan_for(with_used("1"), {}, memory, kNow + 2s, failure));
  };
  EXPECT_EQ(after({Error("modified", "Conflict", 409), Write::Verb::replace}), R"({"pods":"0"})");
  EXPECT_EQ(after({Error("a Pod is missing from the cache")}), "no write");
}

TEST(QuotaTally, AgreesWithAWholeCountAfterAnyEdits) {
  constexpr auto kAmounts = std::to_array({"1Gi", "1M", "1500m", "0", "1e60"});
  std::mt19937 random(7);
  std::map<int, Object> pods;
  Value memory;
  Timestamp now = kNow;
  for (int step = 0; step < 300; ++step, now += 1s) {
    for (auto edits = random() % 4; edits > 0; --edits) {
      const int number = static_cast<int>(random() % 6);
      Object edited = pod(number).with({"spec", "resources", "requests", "memory"},
                                       kAmounts.at(random() % kAmounts.size()));
      const auto fate = random() % 5;
      if (fate == 0) edited = edited.with({"status", "phase"}, "Failed");
      if (fate == 1) {
        edited = edited.with({"metadata", "deletionTimestamp"}, format_timestamp(now))
                     .with({"metadata", "deletionGracePeriodSeconds"}, 2);
      }
      pods.insert_or_assign(number, edited);
      if (fate == 2) pods.erase(number);
    }
    std::vector<Object> objects;
    for (const auto& [number, object] : pods) objects.push_back(object);
    Tally tally(objects, now, memory);
    for (const char* name : {"pods", "count/pods", "memory"})
      ASSERT_EQ(tally.count(name).total, usage_of(name, objects, now)) << name << " at " << step;
    memory = tally.memory();
  }
}

TEST(QuotaTally, ReturnsToTheUnitOfThePodsThatRemain) {
  const Object binary = pod(1, "{spec: {resources: {requests: {memory: 3Gi}}}}");
  Tally mixed({binary, pod(2, "{spec: {resources: {requests: {memory: '1'}}}}")}, kNow, {});
  EXPECT_EQ(mixed.count("memory").total.text(), "3221225473");
  EXPECT_EQ(Tally({binary}, kNow, mixed.memory()).count("memory").total.text(), "3Gi");
}

// Each step is the stored usage, the count, what was released, and the seconds since the first. A
// "?" marks a usage that the API server must confirm.
std::string settled(std::initializer_list<std::array<int, 4>> steps) {
  std::vector<std::string> outcomes;
  Value memory;
  for (const auto& [stored, counted, released, seconds] : steps) {
    const Settlement next = Settlement::of(
        {.stored = Quantity(stored),
         .counted = Quantity(counted),
         .released = outcomes.empty() ? std::nullopt : std::optional(Quantity(released)),
         .memory = memory,
         .now = kNow + std::chrono::seconds(seconds)});
    memory = next.memory;
    outcomes.push_back(next.used.text() + (next.needs_confirmation ? "?" : ""));
  }
  return join(outcomes, " ");
}

TEST(QuotaSettlement, LowersOnlyWhatWasReleasedOrIsConfirmed) {
  EXPECT_EQ(settled({{5, 3, 0, 0}}), "3?");
  EXPECT_EQ(settled({{3, 5, 0, 0}}), "5");
  // A creation shows late, and another object is deleted meanwhile.
  EXPECT_EQ(settled({{5, 5, 0, 0}, {6, 5, 0, 0}, {6, 4, 1, 1}, {5, 5, 0, 1}}), "5 6 5 5");
  // A creation has failed, and a later one is under way.
  EXPECT_EQ(settled({{5, 5, 0, 0}, {6, 5, 0, 0}, {7, 5, 0, 2}, {6, 6, 0, 3}}), "5 6 6? 6");
}

}  // namespace
}  // namespace keelson::controller_manager::limits::quota_test

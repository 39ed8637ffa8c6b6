#include <gtest/gtest.h>

#include "apps/controller_manager/disruption/budget.h"
#include "apps/controller_manager/disruption/controller.h"
#include "apps/controller_manager/disruption/disruption_target.h"
#include "apps/controller_manager/tests/batch_objects.h"

namespace keelson::controller_manager::test {
namespace {

using endpoints::test::pod;

Object budget_with(std::string_view patch) {
  return patched(Object(yaml(R"(
    {apiVersion: policy/v1, kind: PodDisruptionBudget,
     metadata: {namespace: shop, name: b, generation: 3}, spec: {selector: {matchLabels: {app: web}}},
     status: {currentHealthy: 0, desiredHealthy: 0, disruptionsAllowed: 0, expectedPods: 0}})")),
                 patch);
}

View budget_view(const Object& budget, std::vector<Object> others, Value memory = {}) {
  others.push_back(budget);
  return View::of(others, disruption_controllers().front().caches, std::move(memory),
                  {.time = at("00:10:00")});
}

Plan budget_plan(const Object& budget, const std::vector<Object>& others) {
  const View view = budget_view(budget, others);
  return plan_budget(budget, BudgetInputs::read(budget, view), view);
}

std::string counts_in(const Plan& plan) {
  const Value status = status_written(plan);
  return fmt::format(
      "{} of {} healthy, {} needed, {} allowed: {}", status["currentHealthy"].as_integer(),
      status["expectedPods"].as_integer(), status["desiredHealthy"].as_integer(),
      status["disruptionsAllowed"].as_integer(), status["conditions"][0]["reason"].as_string());
}

// A Deployment of 5 in mid-rollout, with 5 ready Pods, one that is not and one that is terminating.
std::vector<Object> rolling_deployment() {
  const Object deployment =
      replica_set("{kind: Deployment, metadata: {uid: d}, spec: {replicas: 5}}");
  const Object older = replica_set("{metadata: {name: old, uid: old}}").controlled_by(deployment);
  const Object newer = replica_set("{metadata: {name: new, uid: new}}").controlled_by(deployment);
  std::vector<Object> objects{deployment, older, newer,
                              pod(5, endpoints::test::kUnready).controlled_by(newer),
                              pod(6, endpoints::test::kDeleting).controlled_by(older)};
  for (int number = 0; number < 5; ++number)
    objects.push_back(pod(number).controlled_by(number < 3 ? older : newer));
  return objects;
}

TEST(DisruptionBudget, CountsPodsOrTheirOwnersScaleAndRoundsUp) {
  const auto counts = [](std::string_view spec) {
    return counts_in(
        budget_plan(budget_with(fmt::format("{{spec: {}}}", spec)), rolling_deployment()));
  };
  EXPECT_EQ(counts("{minAvailable: 3}"), "5 of 7 healthy, 3 needed, 2 allowed: SufficientPods");
  EXPECT_EQ(counts("{minAvailable: 90%}"), "5 of 5 healthy, 5 needed, 0 allowed: InsufficientPods");
  EXPECT_EQ(counts("{maxUnavailable: 30%}"), "5 of 5 healthy, 3 needed, 2 allowed: SufficientPods");
  EXPECT_EQ(counts("{maxUnavailable: 9}"), "5 of 5 healthy, 0 needed, 5 allowed: SufficientPods");
  EXPECT_EQ(counts("{}"), "5 of 0 healthy, 0 needed, 0 allowed: InsufficientPods");
  EXPECT_EQ(counts("{minAvailable: 1, selector: {matchLabels: null}}"),
            "5 of 7 healthy, 1 needed, 4 allowed: SufficientPods");
  EXPECT_EQ(counts("{minAvailable: 1, selector: null}"),
            "0 of 0 healthy, 1 needed, 0 allowed: InsufficientPods");
}

TEST(DisruptionBudget, HoldsAnEvictionAgainstItsPodForTwoMinutes) {
  const Object budget = budget_with(R"({spec: {minAvailable: 1}, status: {disruptedPods: {
      p0: "2025-02-01T00:09:00Z", p1: "2025-02-01T00:07:00Z", p6: "2025-02-01T00:09:00Z"}}})");
  const Plan plan = budget_plan(budget, rolling_deployment());
  EXPECT_EQ(counts_in(plan), "4 of 7 healthy, 1 needed, 3 allowed: SufficientPods");
  EXPECT_EQ(status_written(plan)["disruptedPods"], yaml(R"({p0: "2025-02-01T00:09:00Z"})"));
  EXPECT_EQ(plan.requeue_delay(), 1min);
  EXPECT_EQ(event_reasons(plan), "NotDeleted");
  EXPECT_EQ(
      summary_of(budget_plan(budget.with({"status"}, status_written(plan)), rolling_deployment())),
      "");
}

TEST(DisruptionBudget, AllowsNothingWhenInDoubt) {
  const Object budget = budget_with("{spec: {maxUnavailable: 1}, status: {disruptionsAllowed: 1}}");
  const Object custom = replica_set("{apiVersion: example.com/v1, metadata: {uid: x}}");
  const View view =
      budget_view(budget, {pod(0).controlled_by(custom), pod(1).controlled_by(custom)});
  EXPECT_EQ(BudgetInputs::read(budget, view).scales->unresolved.size(), 1U);
  const BudgetInputs unanswered{.scales = Error("no answer", "Unavailable", 503)};
  const Plan plan = plan_budget(budget, unanswered, view);
  EXPECT_EQ(counts_in(plan), "0 of 0 healthy, 0 needed, 0 allowed: SyncFailed");
  EXPECT_EQ(plan.requeue_delay(), 10s);

  // Another process's words stand, until this one finds a new cause.
  const Object failed = budget.with({"status"}, status_written(plan));
  const BudgetInputs ownerless{.scales = Error("no owner", "NotFound", 404)};
  EXPECT_EQ(summary_of(plan_budget(failed, ownerless, budget_view(failed, {}))), "");
  const Plan again = plan_budget(failed, ownerless, budget_view(failed, {}, *plan.memory()));
  EXPECT_EQ(status_written(again)["conditions"][0]["message"], "no owner");
  EXPECT_FALSE(again.requeue_delay());

  const Plan invalid = budget_plan(
      patched(budget, "{spec: {selector: {matchExpressions: [{key: a, operator: Near}]}}}"), {});
  EXPECT_EQ(counts_in(invalid), "0 of 0 healthy, 0 needed, 0 allowed: SyncFailed");
  EXPECT_EQ(event_reasons(invalid), "NoPods");
}

TEST(DisruptionBudget, WarnsOfUnmanagedPodsAndOfASecondBudget) {
  const Object budget = budget_with("{spec: {maxUnavailable: 1}}");
  EXPECT_EQ(event_reasons(budget_plan(budget, {})), "NoPods");
  const Object apart =
      budget_with("{metadata: {name: c}, spec: {selector: {matchLabels: {tier: db}}}}");
  EXPECT_EQ(event_reasons(budget_plan(budget, {pod(0), apart})), "UnmanagedPods");
  EXPECT_EQ(event_reasons(budget_plan(budget, {pod(0, "{metadata: {labels: {tier: db}}}"), apart})),
            "UnmanagedPods MultiplePodDisruptionBudgets");
}

TEST(DisruptionTarget, IsClearedWhenNoDeletionFollows) {
  const auto plan_at = [](std::string_view time, std::string_view reason) {
    const Object marked = pod(0, fmt::format(R"({{status: {{conditions: [{{type: DisruptionTarget,
        status: "True", reason: {}, lastTransitionTime: "2025-02-01T00:00:00Z"}}]}}}})",
                                             reason));
    View view = View::of({}, {}, {}, {.time = at(time)});
    return reconcile_disruption_target(
               disruption_target_controller().caches.front().project(marked), view)
        .value();
  };
  EXPECT_EQ(plan_at("00:01:30", "PreemptionByScheduler").requeue_delay(), 30s);
  const Value cleared = status_written(plan_at("00:02:00", "PreemptionByScheduler"));
  EXPECT_EQ(cleared["conditions"][0]["status"], "False");
  EXPECT_FALSE(cleared["conditions"][0].contains("reason"));
  EXPECT_TRUE(plan_at("00:09:00", "TerminationByKubelet").empty());
}

}  // namespace
}  // namespace keelson::controller_manager::test

#include <gtest/gtest.h>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/limits/autoscaler/decision.h"
#include "apps/controller_manager/limits/autoscaler/overlaps.h"
#include "apps/controller_manager/tests/objects.h"

namespace keelson::controller_manager::limits::autoscaler_test {
namespace {

using test::patched;
using test::yaml;

const Timestamp kNow = parse_timestamp("2025-03-01T00:00:00Z").value();
constexpr std::string_view kByQueue = R"({spec: {metrics: [
    {type: External, external: {metric: {name: queue}, target: {averageValue: 1}}}]}})";

Object autoscaler(std::string_view patch = "{}") {
  return patched(Object(yaml(R"(
    {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {namespace: shop, name: web},
     spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 100,
            metrics: [{type: Resource, resource: {name: cpu, target: {averageUtilization: 50}}}]}})")),
                 patch);
}

Object busy_pod(int number, std::string_view patch = "{}") {
  return patched(endpoints::test::pod(number, R"({status: {startTime: "2025-01-01T00:00:00Z"},
      spec: {containers: [{name: main, resources: {requests: {cpu: 100m}}}]}})"),
                 patch);
}

// For the Pods p1, p2 and so on.
Value cpu_items(std::initializer_list<std::string_view> usages) {
  Value items = Value::array();
  for (const std::string_view usage : usages) {
    items = items.appended(
        yaml(R"({timestamp: "2025-03-01T00:00:00Z", window: 30s})")
            .with({"metadata", "name"}, fmt::format("p{}", items.size() + 1))
            .with("containers", Value::array({Value().with({"usage", "cpu"}, usage)})));
  }
  return items;
}

// An autoscaler whose target follows it at once.
struct Scaling {
  // The new size, or the warnings if there is no decision.
  std::string sync(const std::vector<Result<Value>>& answers, Duration after = 15s) {
    now += after;
    Report report(subject, false);
    ScaleTarget target =
        scale_target_of(subject, Value().with({"spec", "replicas"}, replicas), {}, now);
    target.pods = pods;
    const auto decision = decide_by_metrics(subject, target, answers, 5min, history, report);
    subject = subject.with({"status"}, report.status(now));
    if (!decision)
      return fmt::format("{}: {}", report.warnings()[0][0].as_string(),
                         report.warnings()[0][1].as_string());
    history.add_change({now, decision->replicas - std::exchange(replicas, decision->replicas)});
    history = ScalingHistory::from(history.value());
    return std::to_string(replicas);
  }
  std::string follow(std::initializer_list<int> queue, Duration step) {
    std::vector<std::string> sizes;
    for (const int length : queue)
      sizes.push_back(sync({Value::array({Value::map({{"value", length}})})}, step));
    return join(sizes, " ");
  }

  Object subject = autoscaler();
  std::int64_t replicas = 4;
  std::vector<Object> pods = {busy_pod(1), busy_pod(2), busy_pod(3), busy_pod(4)};
  Timestamp now = kNow;
  ScalingHistory history;
};

TEST(Autoscaler, CountsPodsWithoutMetricsAgainstEitherMove) {
  EXPECT_EQ(Scaling().sync({cpu_items({"10m", "10m", "10m", "10m"})}), "1");
  EXPECT_EQ(Scaling().sync({cpu_items({"10m", "10m", "10m"})}), "3");
  EXPECT_EQ(Scaling().sync({cpu_items({"10m", "10m"})}), "4");
  EXPECT_EQ(Scaling().sync({cpu_items({"80m", "80m"})}), "4");
  EXPECT_EQ(Scaling().sync({cpu_items({"150m", "150m"})}), "6");
  EXPECT_EQ(Scaling().sync({cpu_items({"54m", "54m", "54m", "54m"})}), "4");
}

TEST(Autoscaler, IgnoresTheCpuOfAPodThatIsWarmingUp) {
  const auto with_fourth = [](std::string_view started, std::string_view ready,
                              std::string_view since) {
    Scaling scaling;
    scaling.pods[3] =
        busy_pod(4, fmt::format(R"({{status: {{startTime: "2025-02-28T{}Z", conditions: [
        {{type: Ready, status: "{}", lastTransitionTime: "2025-02-28T{}Z"}}]}}}})",
                                started, ready, since));
    return scaling.sync({cpu_items({"50m", "50m", "50m", "200m"})});
  };
  EXPECT_EQ(with_fourth("23:58:00", "True", "23:59:00"), "7");
  EXPECT_EQ(with_fourth("23:58:00", "True", "23:59:45"), "4");
  EXPECT_EQ(with_fourth("20:00:00", "False", "20:00:10"), "4");
  EXPECT_EQ(with_fourth("20:00:00", "False", "21:00:00"), "7");
}

TEST(Autoscaler, ScalesUpButNotDownWhileOneMetricFails) {
  const Object both = autoscaler().with(
      {"spec", "metrics"},
      autoscaler()["spec"]["metrics"].appended(yaml(kByQueue)["spec"]["metrics"][0]));
  const Value idle = cpu_items({"1m", "1m", "1m", "1m"});
  const std::string failure =
      "FailedGetExternalMetric: unable to get external metric shop/queue/nil";
  EXPECT_EQ(Scaling{both}.sync({idle, yaml("[{value: many}]")}),
            failure + R"(: the value "many" is not a quantity)");
  EXPECT_EQ(Scaling{both}.sync({idle, yaml("[{}]")}), failure + ": the metric has no value");
  EXPECT_TRUE(Scaling{both}
                  .sync({cpu_items({"1m", "-1"}), yaml("[{value: 1}]")})
                  .ends_with(R"(Pod "p2": the usage is negative)"));
  Scaling rising{both};
  EXPECT_EQ(rising.sync({Error("down"), yaml("[{value: 6}]")}), "6");
  EXPECT_EQ(to_json(rising.subject["status"]["currentMetrics"][0]), R"({"type":""})");
}

TEST(Autoscaler, TakesAHugeValueForHuge) {
  EXPECT_EQ(Scaling{autoscaler(kByQueue)}.sync({yaml("[{value: '9e99'}, {value: 9E}]")}), "8");
  EXPECT_EQ(Scaling().sync({cpu_items({"9E", "9E", "9E", "9E"})}), "8");
}

TEST(Autoscaler, HoldsTheHighestRecommendationOfItsWindow) {
  EXPECT_EQ(Scaling{autoscaler(kByQueue)}.follow({20, 20, 20, 9, 2, 2, 2}, 2min),
            "8 16 20 20 20 9 2");
  Scaling restarted{.subject = autoscaler(kByQueue), .history = {.seed = {{kNow, 4}}}};
  EXPECT_EQ(restarted.follow({1, 1, 1}, 2min), "4 4 1");
}

TEST(Autoscaler, FollowsItsPolicies) {
  const auto with = [](std::string_view behavior) {
    return Scaling{autoscaler(kByQueue).with({"spec", "behavior"}, yaml(behavior)), 10};
  };
  constexpr std::string_view kPolicies =
      "policies: [{type: Pods, value: 4, periodSeconds: 60}, {type: Percent, value: 50, "
      "periodSeconds: 60}]";
  EXPECT_EQ(with(fmt::format("scaleUp: {{{}}}", kPolicies)).follow({99, 99, 99}, 30s), "15 15 23");
  EXPECT_EQ(with(fmt::format("scaleDown: {{selectPolicy: Min, {}}}", kPolicies))
                .follow({1, 1, 1, 1, 1}, 30s),
            "6 6 3 3 1");
  EXPECT_EQ(with("scaleDown: {selectPolicy: Disabled}").follow({1, 12}, 1h), "10 12");
  EXPECT_EQ(with("scaleUp: {stabilizationWindowSeconds: 60}").follow({10, 20, 30, 30}, 30s),
            "10 10 20 30");
}

TEST(Autoscaler, KeepsToThePeriodOfAPolicyThroughARestart) {
  const auto restarted = [](std::string_view status) {
    const Object subject = patched(autoscaler(kByQueue), R"({spec: {behavior: {
        scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 600}]},
        scaleDown: {stabilizationWindowSeconds: 0,
                    policies: [{type: Pods, value: 1, periodSeconds: 600}]}}}})")
                               .with({"status"}, yaml(status));
    const auto stored = types::autoscaling_v2::HorizontalPodAutoscaler(subject).status();
    return Scaling{.subject = subject, .history = ScalingHistory::starting(stored, {kNow, 4})};
  };
  constexpr std::string_view kRecent =
      R"({desiredReplicas: 4, lastScaleTime: "2025-02-28T23:57:00Z"})";
  EXPECT_EQ(restarted(kRecent).follow({1, 1, 1}, 4min), "4 3 3");
  EXPECT_EQ(restarted(kRecent).follow({9}, 15s), "5");
  EXPECT_EQ(restarted("{desiredReplicas: 4}").follow({1}, 15s), "3");
  // It ended before it could report its last step.
  EXPECT_EQ(restarted("{desiredReplicas: 5}").follow({1, 1, 1}, 4min), "4 4 3");
  EXPECT_EQ(restarted(R"({lastScaleTime: "2125-01-01T00:00:00Z"})").follow({1, 1, 1}, 4min),
            "4 4 3");
}

TEST(Autoscaler, TakesTheToleranceOfItsBehavior) {
  EXPECT_EQ(Scaling{autoscaler("{spec: {behavior: {scaleUp: {tolerance: 50m}}}}")}.sync(
                {cpu_items({"54m", "54m", "54m", "54m"})}),
            "5");
}

TEST(Autoscaler, LeavesTheStatusOfAnIdleOneAloneAfterARestart) {
  Scaling scaling{.subject = autoscaler(kByQueue), .replicas = 1};
  scaling.follow({0}, 15s);
  const Value settled = scaling.subject["status"];
  ASSERT_EQ(settled["conditions"][2]["reason"], "TooFewReplicas");
  scaling.history = {.seed = {{scaling.now, 1}}};
  scaling.follow({0}, 15s);
  EXPECT_EQ(scaling.subject["status"], settled);
}

TEST(Autoscaler, FindsThoseThatShareItsPods) {
  const auto deployment = [](std::string_view name, std::string_view labels) {
    return Object(yaml("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop}}"))
        .with({"metadata", "name"}, name)
        .with({"spec", "selector", "matchLabels"}, yaml(labels));
  };
  const auto of = [](std::string_view name) {
    return autoscaler()
        .with({"metadata", "name"}, name)
        .with({"spec", "scaleTargetRef", "name"}, name);
  };
  const View view =
      View::of({deployment("web", "{app: web}"), of("web"), of("new"), of("db"), of("idle"),
                deployment("idle", "{app: web}").with({"spec", "replicas"}, 0),
                deployment("new", "{app: web, track: b}"), deployment("db", "{app: db}")},
               overlap_caches());
  const Object canary = busy_pod(2).with_label("track", "b");
  using Keys = std::set<std::string>;
  EXPECT_EQ(autoscalers_of({busy_pod(1)}, of("web"), view), Keys{"shop/web"});
  EXPECT_EQ(autoscalers_of({busy_pod(1), canary}, of("web"), view), (Keys{"shop/new", "shop/web"}));
  EXPECT_EQ(autoscalers_of({canary}, of("new"), view), (Keys{"shop/new", "shop/web"}));
}

TEST(AutoscalerFlags, AreRefusedByName) {
  for (const char* text : {"", "tenth", "-0.1", "NaN"}) {
    const Result<> completed = LimitSettings{.tolerance_flag = text}.complete();
    EXPECT_TRUE(!completed && completed.error().message().contains("-tolerance")) << text;
  }
  EXPECT_FALSE(LimitSettings{.autoscaler_sync_period = 0s}.complete());
  LimitSettings settings{.tolerance_flag = "0.25"};
  ASSERT_TRUE(settings.complete());
  EXPECT_EQ(settings.tolerance, 0.25);
}

}  // namespace
}  // namespace keelson::controller_manager::limits::autoscaler_test

#include <gtest/gtest.h>

#include <set>

#include "keelson/base/text.h"

#include "apps/controller_manager/daemonset/controller.h"
#include "apps/controller_manager/daemonset/placement.h"
#include "apps/controller_manager/tests/workbench.h"

namespace keelson::controller_manager::test {
namespace {

// Its Pods web-1, web-2 and web-3 are ready, for the Nodes a, b and c.
Workbench running_daemons(std::string_view spec = "{}") {
  Workbench bench(daemon_set_controller(), workload_of("DaemonSet", spec));
  for (const char* name : {"a", "b", "c"}) bench.put(endpoints::test::node(name));
  bench.settle();
  bench.start_pods();
  bench.settle();
  return bench;
}

TEST(DaemonSet, FitsNodesByNameLabelsAndTaints) {
  const auto fit = [](std::string_view pod_spec, std::string_view node) {
    const Object set =
        workload_of("DaemonSet", fmt::format("{{template: {{spec: {}}}}}", pod_spec));
    return Placement::of(set).value().fit(endpoints::test::node("a", node));
  };
  const auto by_terms = [&](std::string_view terms) {
    return fit(fmt::format(R"({{affinity: {{nodeAffinity: {{
        requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: {}}}}}}}}})",
                           terms),
               R"({metadata: {labels: {cores: "8"}}})");
  };
  EXPECT_EQ(fit("{nodeName: b}", "{}"), Fit::unwanted);
  EXPECT_EQ(fit("{nodeSelector: {gpu: ''}}", "{}"), Fit::unwanted);
  EXPECT_EQ(by_terms("[{}]"), Fit::unwanted);
  EXPECT_EQ(by_terms("[{}, {matchExpressions: [{key: cores, operator: Gt, values: ['4']}]}]"),
            Fit::wanted);
  EXPECT_EQ(by_terms("[{matchExpressions: [{key: cores, operator: Lt, values: ['4']}]}]"),
            Fit::unwanted);
  EXPECT_EQ(by_terms("[{matchExpressions: [{key: gpu, operator: NotIn, values: [x]}]}]"),
            Fit::wanted);
  EXPECT_EQ(by_terms("[{matchFields: [{key: metadata.name, operator: NotIn, values: [a]}]}]"),
            Fit::unwanted);

  constexpr std::string_view kNoNetwork =
      "{spec: {taints: [{key: node.kubernetes.io/network-unavailable, effect: NoSchedule}]}}";
  EXPECT_EQ(fit("{}", kNoNetwork), Fit::kept);
  EXPECT_EQ(fit("{hostNetwork: true}", kNoNetwork), Fit::wanted);
  constexpr std::string_view kEvicting =
      "{spec: {taints: [{key: k, value: v, effect: NoExecute}]}}";
  EXPECT_EQ(fit("{tolerations: [{key: k, value: w}]}", kEvicting), Fit::unwanted);
  EXPECT_EQ(fit("{tolerations: [{key: k, value: v}]}", kEvicting), Fit::wanted);
  EXPECT_EQ(fit("{tolerations: [{operator: Exists}]}", kEvicting), Fit::wanted);
}

TEST(DaemonSet, FollowsNodesAfterReadingThemLive) {
  Workbench bench = running_daemons("{template: {spec: {fromTheFuture: 1}}}");
  EXPECT_EQ(target_node_of(bench.get("Pod", "web-2")), "b");
  EXPECT_EQ(bench.get("Pod", "web-2")["spec"]["fromTheFuture"], 1);
  bench.edit("Node", "a", "{spec: {taints: [{key: k, effect: NoSchedule}]}}");
  bench.edit("Node", "b", "{spec: {taints: [{key: k, effect: NoExecute}]}}");
  bench.erase("Node", "c");
  EXPECT_EQ(bench.settle(), "read b, read c, read web, delete Pod web-2, delete Pod web-3");
  EXPECT_EQ(bench.subject()["status"], yaml(R"({desiredNumberScheduled: 0, numberReady: 0,
      currentNumberScheduled: 0, numberMisscheduled: 1, observedGeneration: 1})"));

  bench.edit("{spec: {template: {spec: {tolerations: [{key: k, operator: Near}]}}}}");
  EXPECT_EQ(bench.run(), "");
  EXPECT_EQ(bench.reasons(), "FailedPlacement");
}

TEST(DaemonSet, UpdatesAsManyAsMayBeUnavailable) {
  Workbench bench = running_daemons("{updateStrategy: {rollingUpdate: {maxUnavailable: 34%}}}");
  bench.set_image("broken");
  EXPECT_EQ(bench.settle(),
            "create ControllerRevision broken, read web, delete Pod web-1, "
            "delete Pod web-2, create Pod web-4, create Pod web-5");
  bench.start_pods();
  EXPECT_EQ(bench.settle(), "");
  EXPECT_EQ(join(bench.plan.waits(), "|"), "the new Pod on Node b to be available");
  bench.set_image("v1");
  EXPECT_EQ(bench.settle(),
            "read web, delete Pod web-4, delete Pod web-5, edit ControllerRevision v1, "
            "create Pod web-6, create Pod web-7");
}

TEST(DaemonSet, WithASurgeKeepsTheOldPodUntilTheNewIsAvailable) {
  Workbench bench = running_daemons("{updateStrategy: {rollingUpdate: {maxSurge: 1}}}");
  bench.now += 1min;
  bench.edit("{spec: {minReadySeconds: 5}}");
  bench.set_image("v2");
  EXPECT_EQ(bench.settle(), "create ControllerRevision v2, create Pod web-4");
  bench.start_pods();
  EXPECT_EQ(bench.settle(), "");
  EXPECT_EQ(bench.plan.requeue_delay(), 5s);
  bench.now += 5s;
  EXPECT_EQ(bench.settle(), "read web-4, read web, delete Pod web-1, create Pod web-5");
}

TEST(DaemonSet, KnowsAPodByItsHashOrItsGeneration) {
  Workbench bench = running_daemons();
  bench.edit(R"({metadata: {annotations: {deprecated.daemonset.template.generation: "4"}}})");
  bench.edit("Pod", "web-1", R"({metadata: {labels: {controller-revision-hash: other,
                                                     pod-template-generation: "4"}}})");
  EXPECT_EQ(bench.run(), "");
}

TEST(DaemonSet, LetsNoRefusalForOneNodeHoldUpTheOthers) {
  Workbench bench = running_daemons();
  for (const char* name : {"web-1", "web-2", "web-3"}) bench.erase("Pod", name);
  bench.last_failure = {Error("no", "Forbidden", 403), Write::Verb::create};
  std::set<std::string> first_tried;
  for (int retry = 0; retry < 3; ++retry, bench.now += 1ms) {
    bench.run();
    first_tried.emplace(target_node_of(bench.plan.writes().at(0).object));
    EXPECT_EQ(bench.plan.on_refusal(), Plan::OnRefusal::stop);
  }
  EXPECT_EQ(first_tried.size(), 3U);

  bench.last_failure->verb = Write::Verb::remove;
  bench.run();
  EXPECT_EQ(bench.plan.on_refusal(), Plan::OnRefusal::go_on);
}

TEST(DaemonSet, KeepsTheOldestOfTwoAndBacksOffForEachNode) {
  Workbench bench = running_daemons();
  bench.now += 1s;
  bench.put(bench.get("Pod", "web-1").with({"metadata", "name"}, "twin"));
  EXPECT_EQ(bench.settle(), "read web-1, read web, delete Pod twin");

  bench.edit("Pod", "web-1", "{status: {phase: Failed}}");
  EXPECT_EQ(bench.settle(), "read web, delete Pod web-1, create Pod web-4");
  bench.edit("Pod", "web-4", "{status: {phase: Failed}}");
  bench.edit("Pod", "web-2", "{status: {phase: Failed}}");
  EXPECT_EQ(bench.settle(), "read web, delete Pod web-2, create Pod web-5");
  EXPECT_EQ(bench.plan.requeue_delay(), 1s);
  bench.now += 1s;
  EXPECT_EQ(bench.run(), "read web, delete Pod web-4");
  EXPECT_EQ(bench.reasons(), "FailedDaemonPod");
}

}  // namespace
}  // namespace keelson::controller_manager::test

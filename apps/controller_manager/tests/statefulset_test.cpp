#include <gtest/gtest.h>

#include "keelson/base/text.h"

#include "apps/controller_manager/statefulset/controller.h"
#include "apps/controller_manager/tests/workbench.h"

namespace keelson::controller_manager::test {
namespace {

constexpr std::string_view kClaim = "PersistentVolumeClaim";

// A set of three whose Pods are all ready.
Workbench running_set(std::string_view spec = "{}") {
  Workbench bench(stateful_set_controller(),
                  patched(workload_of("StatefulSet", R"({replicas: 3, serviceName: peers,
                              updateStrategy: {rollingUpdate: {partition: 0}}})"),
                          fmt::format("{{spec: {}}}", spec)));
  while (!bench.settle().empty()) bench.start_pods();
  return bench;
}

Value image_on(const Workbench& bench, std::string_view pod) {
  return bench.get("Pod", pod)["spec"]["containers"][0]["image"];
}

TEST(StatefulSet, CreatesUpwardsAndRemovesDownwards) {
  Workbench bench(stateful_set_controller(), workload_of("StatefulSet", R"({replicas: 2,
      serviceName: peers, ordinals: {start: 4}, minReadySeconds: 5,
      volumeClaimTemplates: [{metadata: {name: data}, spec: {fromTheFuture: 1}}],
      template: {spec: {fromTheFuture: 2, volumes: [{name: tmp}, {name: data, emptyDir: {}}]}}})"));
  EXPECT_EQ(
      bench.settle(),
      "create ControllerRevision v1, create PersistentVolumeClaim data-web-4, create Pod web-4");
  EXPECT_EQ(bench.get("Pod", "web-4")["spec"], yaml(R"({containers: [{image: v1}], hostname: web-4,
      subdomain: peers, fromTheFuture: 2,
      volumes: [{name: data, persistentVolumeClaim: {claimName: data-web-4}}, {name: tmp}]})"));
  EXPECT_EQ(bench.get(kClaim, "data-web-4")["spec"]["fromTheFuture"], 1);
  EXPECT_EQ(join(bench.plan.waits(), "|"), "Pod web-4 to be ready");
  bench.start_pods();
  EXPECT_EQ(bench.settle(), "");
  EXPECT_EQ(bench.plan.requeue_delay(), 5s);
  bench.now += 5s;
  EXPECT_EQ(bench.settle(), "create PersistentVolumeClaim data-web-5, create Pod web-5");
  bench.edit("{spec: {replicas: 0}}");
  EXPECT_EQ(bench.settle(), "read web, delete Pod web-5, read web, delete Pod web-4");
}

TEST(StatefulSet, UpdatesDownToItsPartition) {
  Workbench bench = running_set("{updateStrategy: {rollingUpdate: {partition: 1}}}");
  bench.set_image("v2");
  EXPECT_EQ(bench.settle(),
            "create ControllerRevision v2, read web, delete Pod web-2, create Pod web-2");
  bench.start_pods();
  EXPECT_EQ(bench.settle(), "read web, delete Pod web-1, create Pod web-1");
  bench.start_pods();
  bench.erase("Pod", "web-0");
  EXPECT_EQ(bench.settle(), "create Pod web-0");
  EXPECT_EQ(image_on(bench, "web-0"), "v1");
  EXPECT_EQ(image_on(bench, "web-1"), "v2");

  bench.edit("{spec: {revisionHistoryLimit: 0, updateStrategy: {rollingUpdate: {partition: 0}}}}");
  bench.start_pods();
  EXPECT_EQ(bench.settle(), "read web, delete Pod web-0, create Pod web-0");
  bench.start_pods();
  EXPECT_EQ(bench.settle(), "read web, delete ControllerRevision v1");
  EXPECT_EQ(bench.subject()["status"]["currentReplicas"], 3);
}

TEST(StatefulSet, UpdatesSeveralAtOnceWithMaxUnavailable) {
  Workbench bench = running_set(
      "{podManagementPolicy: Parallel, updateStrategy: {rollingUpdate: {maxUnavailable: 2}}}");
  bench.set_image("v2");
  bench.run();
  EXPECT_EQ(bench.settle(),
            "read web, delete Pod web-2, delete Pod web-1, create Pod web-1, create Pod web-2");
}

TEST(StatefulSet, SaysWhenAnAbandonedPodBlocksItAndReusesARevision) {
  Workbench bench = running_set();
  bench.set_image("broken");
  bench.settle();
  bench.start_pods();
  EXPECT_EQ(bench.settle() + bench.reasons(), "");
  bench.set_image("v1");
  EXPECT_EQ(bench.settle(), "edit ControllerRevision v1");
  EXPECT_EQ(bench.all("ControllerRevision").at(0)["revision"], 3);
  EXPECT_EQ(bench.reasons(), "RolloutBlocked");
}

TEST(StatefulSet, KnowsARevisionFromAnOlderServer) {
  Workbench bench = running_set();
  bench.put(bench.all("ControllerRevision")
                .at(0)
                .with({"data", "spec", "template", "metadata", "creationTimestamp"}, nullptr));
  EXPECT_EQ(bench.run(), "");
}

TEST(StatefulSet, CountsARevisionNameThatIsTaken) {
  Workbench bench = running_set("{replicas: 0}");
  bench.put(bench.all("ControllerRevision").at(0).with({"data", "spec", "template"}, Value::map()));
  EXPECT_EQ(bench.settle(), "create ControllerRevision v1");
  EXPECT_EQ(bench.subject()["status"]["collisionCount"], 1);
}

TEST(StatefulSet, NeverForcesAPodAndBacksOffFromARejectedOne) {
  Workbench bench = running_set();
  constexpr std::string_view kRejected = "{status: {phase: Failed, reason: OutOfcpu}}";
  bench.edit("Pod", "web-1", kRejected);
  EXPECT_EQ(bench.settle(), "read web, delete Pod web-1, create Pod web-1");
  bench.edit("Pod", "web-1", kRejected);
  EXPECT_EQ(bench.settle(), "");
  EXPECT_EQ(bench.plan.requeue_delay(), 1s);
  bench.now += 1h;
  bench.edit("Pod", "web-1", endpoints::test::kDeleting);
  EXPECT_EQ(bench.settle(), "");
  EXPECT_EQ(join(bench.plan.waits(), "|"), "Pod web-1 to be gone");
}

TEST(StatefulSet, AdoptsOnlyPodsWithItsNames) {
  Workbench bench =
      running_set("{replicas: 0, updateStrategy: {type: OnDelete, rollingUpdate: null}}");
  for (const char* name : {"web-0", "web-01", "web-x-1"}) {
    bench.put(endpoints::test::pod(1).with({"metadata", "name"}, name));
  }
  bench.edit("{spec: {replicas: 1}}");
  EXPECT_EQ(bench.settle(), "read web, edit Pod web-0, edit Pod web-0");
  EXPECT_EQ(bench.get("Pod", "web-0").label("statefulset.kubernetes.io/pod-name"), "web-0");
}

TEST(StatefulSet, CarriesOutItsRetentionPolicyByOwnerReferences) {
  Workbench bench = running_set(R"({replicas: 2, volumeClaimTemplates: [{metadata: {name: data}}],
      persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Delete}})");
  EXPECT_TRUE(bench.get(kClaim, "data-web-1").is_controlled_by(bench.subject()));
  const Object pod = bench.get("Pod", "web-1");
  bench.edit("{spec: {replicas: 1}}");
  EXPECT_EQ(bench.settle(),
            "read web, read web, edit PersistentVolumeClaim data-web-1, delete Pod web-1");
  EXPECT_TRUE(bench.get(kClaim, "data-web-1").is_controlled_by(pod));
  bench.edit("{spec: {replicas: 2}}");
  EXPECT_EQ(bench.settle(), "");
  EXPECT_EQ(join(bench.plan.waits(), "|"), "the old PersistentVolumeClaim data-web-1 to be gone");

  // A Pod that is not ready does not keep its claim in danger.
  bench.edit("Pod", "web-0", endpoints::test::kUnready);
  bench.edit("{spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain}}}");
  bench.settle();
  EXPECT_FALSE(bench.get(kClaim, "data-web-0").metadata().contains("ownerReferences"));

  bench.edit(kClaim, "data-web-0",
             "{metadata: {ownerReferences: [{uid: other, controller: true}]}}");
  bench.edit("{spec: {replicas: 0}}");
  EXPECT_EQ(bench.run(), "read web, delete Pod web-0, status");
  EXPECT_EQ(bench.reasons(), "ConflictingController");
}

TEST(StatefulSet, CostsLittleHoweverManyReplicasItAsksFor) {
  Workbench bench = running_set("{replicas: 0, podManagementPolicy: Parallel}");
  bench.edit("{spec: {replicas: 2000000000}}");
  bench.last_failure = {Error("no"), Write::Verb::create};
  bench.run();
  EXPECT_EQ(std::ranges::count(bench.plan.writes(), Write::Verb::create, &Write::verb), 500);
}

}  // namespace
}  // namespace keelson::controller_manager::test

#include <gtest/gtest.h>

#include "keelson/base/text.h"

#include "apps/controller_manager/deployment/controller.h"
#include "apps/controller_manager/tests/workbench.h"

namespace keelson::controller_manager::test {
namespace {

// Plays the ReplicaSet controller too. Pods of the image "broken" never become available.
class DeploymentBench : public Workbench {
 public:
  explicit DeploymentBench(std::string_view spec = "{}")
      : Workbench(deployment_controller(),
                  patched(workload_of("Deployment", R"({replicas: 10, progressDeadlineSeconds: 600,
                      strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}})"),
                          fmt::format("{{spec: {}}}", spec))) {}

  // Gives the ReplicaSets' sizes after each step, as in "10 | 8 3 | 8 5".
  std::string roll() {
    std::vector<std::string> steps = {sizes()};
    for (int runs = 0; runs < 50; ++runs) {
      run();
      if (sizes() != steps.back()) steps.push_back(sizes());
      for (const Object& set : all("ReplicaSet")) {
        const Value& size = set["spec"]["replicas"];
        const bool is_broken =
            set["spec"]["template"]["spec"]["containers"][0]["image"] == "broken";
        put(set.with({"status", "replicas"}, size)
                .with({"status", "availableReplicas"}, is_broken ? Value(0) : size)
                .with({"status", "observedGeneration"}, set.metadata()["generation"]));
      }
      if (plan.writes().empty()) break;
    }
    return join(std::span(steps).subspan(1), " | ");
  }

  std::string sizes() const {
    std::vector<std::string> each;
    for (const Object& set : all("ReplicaSet"))
      each.push_back(std::to_string(set["spec"]["replicas"].as_integer()));
    return join(each, " ");
  }

  Value condition(std::string_view type) const {
    for (const Value& each : subject()["status"]["conditions"].items()) {
      if (each["type"] == type) return each;
    }
    return {};
  }
};

TEST(Deployment, RollsWithinItsSurgeAndAvailability) {
  DeploymentBench bench;
  EXPECT_EQ(bench.roll(), "10");
  bench.set_image("v2");
  EXPECT_EQ(bench.roll(), "8 3 | 8 5 | 3 5 | 3 10 | 0 10");
  EXPECT_EQ(bench.condition("Progressing")["reason"], "NewReplicaSetAvailable");
  EXPECT_EQ(bench.subject().annotation("deployment.kubernetes.io/revision"), "2");

  DeploymentBench tight(
      "{replicas: 2, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}}");
  tight.roll();
  tight.set_image("v2");
  EXPECT_EQ(tight.roll(), "1 0 | 1 1 | 0 1 | 0 2");
}

TEST(Deployment, ScalesInProportionAndDropsUnhealthyPodsFirst) {
  DeploymentBench bench("{strategy: {rollingUpdate: {maxSurge: 3, maxUnavailable: 2}}}");
  bench.roll();
  bench.set_image("broken");
  EXPECT_EQ(bench.roll(), "8 3 | 8 5");
  EXPECT_TRUE(bench.plan.waits().at(0).ends_with("to be available: 0 of 5 are"));
  bench.edit("{spec: {replicas: 15}}");
  EXPECT_EQ(bench.roll(), "11 7");
  bench.set_image("v2");
  EXPECT_TRUE(bench.roll().starts_with("11 2 0 | 11 2 5 | 8 0 5"));
}

TEST(Deployment, KeepsAReplicaSetThatMeansTheSameWhateverItsHash) {
  DeploymentBench bench(R"({template: {spec: {fromTheFuture: {x: 1}, overhead: {memory: 1Gi}}}})");
  bench.roll();
  const Object set = bench.all("ReplicaSet").at(0);
  EXPECT_EQ(set.at({"spec", "template", "spec", "fromTheFuture", "x"}), 1);
  bench.put(patched(set, R"({spec: {template: {metadata: {labels: {pod-template-hash: other}},
                             spec: {overhead: {memory: 1024Mi}, volumes: []}}}})")
                .with({"spec", "template", "metadata", "creationTimestamp"}, nullptr));
  EXPECT_EQ(bench.run(), "");

  bench.put(set.with({"spec", "template", "spec", "fromTheFuture"}, Value::map()));
  EXPECT_EQ(bench.run(), "create ReplicaSet v1, edit ReplicaSet v1, status");
  EXPECT_EQ(bench.subject()["status"]["collisionCount"], 1);
}

TEST(Deployment, ReusesAReplicaSetForAnUndoAndTrimsItsHistory) {
  DeploymentBench bench("{replicas: 1, revisionHistoryLimit: 1}");
  bench.edit("{metadata: {annotations: {cause: first}}}");
  bench.roll();
  bench.edit("{metadata: {annotations: {cause: second, later: x}}}");
  bench.set_image("v2");
  bench.roll();
  bench.edit(R"({metadata: {annotations: {deprecated.deployment.rollback.to: "0"}}})");
  EXPECT_EQ(bench.run(), "edit Deployment web");
  EXPECT_EQ(bench.reasons(), "DeploymentRollback");
  EXPECT_EQ(bench.roll(), "1 1 | 1 0");
  EXPECT_EQ(bench.all("ReplicaSet").at(0).annotations(), yaml(R"({cause: first,
      deployment.kubernetes.io/revision: "3", deployment.kubernetes.io/revision-history: "1",
      deployment.kubernetes.io/desired-replicas: "1", deployment.kubernetes.io/max-replicas: "2"})"));

  bench.edit(R"({metadata: {annotations: {deprecated.deployment.rollback.to: "9"}}})");
  EXPECT_EQ(bench.run(), "edit Deployment web");
  EXPECT_EQ(bench.reasons(), "DeploymentRollbackRevisionNotFound");
  bench.edit("{spec: {revisionHistoryLimit: 0}}");
  EXPECT_EQ(bench.settle(), "read web, delete ReplicaSet v2");
}

TEST(Deployment, RecreatesOnlyOnceTerminatingPodsAreGone) {
  DeploymentBench bench("{replicas: 2, strategy: {type: Recreate, rollingUpdate: null}}");
  bench.roll();
  bench.put(endpoints::test::pod(1, endpoints::test::kDeleting)
                .controlled_by(bench.all("ReplicaSet").at(0)));
  bench.set_image("v2");
  EXPECT_EQ(bench.roll(), "0");
  EXPECT_TRUE(bench.plan.waits().at(0).ends_with("to be gone"));
  bench.edit("Pod", "p1", "{status: {phase: Failed}}");
  EXPECT_EQ(bench.roll(), "0 2");
}

TEST(Deployment, KeepsAReplicaSetWhoseTerminatingPodsRecreateAwaits) {
  DeploymentBench bench(
      "{replicas: 0, revisionHistoryLimit: 0, strategy: {type: Recreate, rollingUpdate: null}}");
  bench.roll();
  bench.put(endpoints::test::pod(1, endpoints::test::kDeleting)
                .controlled_by(bench.all("ReplicaSet").at(0)));
  bench.set_image("v2");
  EXPECT_EQ(bench.settle(), "");
  bench.erase("Pod", "p1");
  EXPECT_EQ(bench.settle(), "read web, create ReplicaSet v2, delete ReplicaSet v1");
}

TEST(Deployment, MissesItsDeadlineUnlessItIsPaused) {
  DeploymentBench bench;
  bench.set_image("broken");
  bench.roll();
  EXPECT_EQ(bench.plan.requeue_delay(), 600s + 10ms);
  bench.edit("{spec: {paused: true, replicas: 4}}");
  bench.set_image("v2");
  bench.now += 1h;
  EXPECT_EQ(bench.roll(), "4");
  EXPECT_EQ(bench.condition("Progressing")["reason"], "DeploymentPaused");
  bench.set_image("broken");
  bench.roll();
  bench.edit("{spec: {paused: false}}");
  bench.roll();
  EXPECT_EQ(bench.condition("Progressing")["reason"], "DeploymentResumed");
  bench.now += 601s;
  EXPECT_EQ(bench.run(), "status");
  EXPECT_EQ(bench.condition("Progressing")["reason"], "ProgressDeadlineExceeded");
  EXPECT_EQ(bench.condition("Available")["status"], "False");
}

TEST(Deployment, ReportsWhatIsRefused) {
  DeploymentBench bench;
  bench.last_failure = {Error("no", "Forbidden", 403), Write::Verb::create};
  EXPECT_EQ(bench.run(), "status");
  EXPECT_EQ(bench.condition("Progressing")["reason"], "ReplicaSetCreateError");
  bench.last_failure.reset();
  bench.roll();
  bench.edit("ReplicaSet", bench.all("ReplicaSet").at(0).name(), R"({status: {conditions: [
      {type: ReplicaFailure, status: "True", reason: FailedCreate, lastTransitionTime: then}]}})");
  bench.run();
  EXPECT_EQ(bench.condition("ReplicaFailure")["lastUpdateTime"], "then");

  for (const char* strategy : {"{type: Canary}", "{rollingUpdate: {maxSurge: many}}"}) {
    bench.put(bench.subject().with({"spec", "strategy"}, yaml(strategy)));
    EXPECT_EQ(bench.run(), "");
    EXPECT_EQ(bench.reasons(), "InvalidStrategy");
  }
}

}  // namespace
}  // namespace keelson::controller_manager::test

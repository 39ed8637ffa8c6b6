#include <gtest/gtest.h>

#include "keelson/base/text.h"

#include "apps/controller_manager/replicaset/controller.h"
#include "apps/controller_manager/replicationcontroller/controller.h"
#include "apps/controller_manager/tests/workbench.h"

namespace keelson::controller_manager::test {
namespace {

using endpoints::test::kDeleting;
using endpoints::test::kUnready;
using endpoints::test::pod;
using Verb = Write::Verb;

// A minute after pod() became ready.
constexpr std::string_view kNow = "2025-02-01T00:01:00Z";
constexpr std::string_view kFinished = "{status: {phase: Failed}}";

Object stored_set(std::string_view patch = "{}") {
  return patched(replica_set("{metadata: {uid: web-1, generation: 7}, status: {replicas: 0}}"),
                 patch);
}

Object owned(int number, std::string_view patch = "{}") {
  return pod(number, patch).controlled_by(stored_set());
}

Value owed_status() { return Value::map({{"owesStatus", true}}); }

// The cache's selector is lifted, as it may be beside other controllers. By default the last run
// has left the status out, so this one writes it.
Plan plan_for(const Object& set, std::vector<Object> others,
              std::optional<Failure> last_failure = {}, Value remembered = owed_status()) {
  others.push_back(set);
  std::vector<CacheOptions> caches = replica_set_controller().caches;
  for (CacheOptions& cache : caches) cache.query.fields = {};
  View view = View::of(others, caches, std::move(remembered),
                       {.time = *parse_timestamp(kNow), .last_failure = std::move(last_failure)});
  return reconcile_replica_set(set, view).value();
}

// As in "check that ..., delete Pod shop/p1", without the status and the writes' bodies.
std::string steps_of(const Plan& plan) {
  std::vector<std::string> steps;
  for (const LiveRead& read : plan.live_reads()) steps.push_back(read.describe());
  for (const Write& write : plan.writes()) {
    const std::string line = write.describe();
    if (!write.is_final) steps.push_back(line.substr(0, line.find(" {")));
  }
  return join(steps, ", ");
}

Object written(const Write& write) {
  return Object(apply_merge_patch(write.object.value(), write.patch));
}

// Null when the plan leaves it as it is.
Value status_of(const Plan& plan) {
  if (plan.writes().empty() || plan.writes().back().subresource != "status") return {};
  const Write& write = plan.writes().back();
  EXPECT_TRUE(write.is_final && write.verb == Verb::replace);
  return written(write)["status"];
}

TEST(ReplicaSet, MakesPodsFromTheWholeTemplate) {
  const Plan plan = plan_for(stored_set(R"({spec: {template: {
      metadata: {name: ignored, annotations: {note: kept}, finalizers: [example.com/keep]},
      spec: {fromTheFuture: {x: 1}}}}})"),
                             {});
  ASSERT_EQ(steps_of(plan), "create Pod shop/web-*, create Pod shop/web-*");
  EXPECT_EQ(plan.writes()[0].object.value(), yaml(R"(
    {apiVersion: v1, kind: Pod,
     metadata: {namespace: shop, generateName: web-, labels: {app: web, tier: front},
                annotations: {note: kept}, finalizers: [example.com/keep],
                ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web-1,
                                   controller: true, blockOwnerDeletion: true}]},
     spec: {containers: [{name: main, image: main}], fromTheFuture: {x: 1}}})"));

  const std::string longest(253, 'x');
  const Plan of_longest = plan_for(stored_set().with({"metadata", "name"}, longest), {});
  EXPECT_EQ(of_longest.writes()[0].object.metadata()["generateName"], longest);
}

TEST(ReplicaSet, CreatesOrDeletesAtMost500InOneSlowStart) {
  std::vector<Object> many;
  for (int number = 0; number < 600; ++number) many.push_back(owned(number));
  for (const auto& [plan, verb] :
       {std::pair(plan_for(stored_set("{spec: {replicas: 2000000000}}"), {}), Verb::create),
        std::pair(plan_for(stored_set(), many), Verb::remove)}) {
    EXPECT_EQ(std::ranges::count(plan.writes(), verb, &Write::verb), 500);
    EXPECT_EQ(std::ranges::count(plan.writes(), 1U, &Write::group), 500);
  }
}

TEST(ReplicaSet, CountsOnlyItsOwnActivePods) {
  const Object rival = stored_set("{metadata: {name: rival, uid: rival-1}}");
  const Plan plan =
      plan_for(stored_set(),
               {owned(1), owned(2, kDeleting), owned(3, kFinished),
                owned(4, "{metadata: {namespace: other}}"), pod(5).controlled_by(rival),
                pod(6, kDeleting), pod(7, kFinished), pod(8, "{metadata: {labels: {app: db}}}")});
  EXPECT_EQ(steps_of(plan), "create Pod shop/web-*");
  EXPECT_EQ(status_of(plan)["replicas"], 1);
  EXPECT_EQ(status_of(plan)["terminatingReplicas"], 1);
}

TEST(ReplicaSet, AdoptsAndReleasesAfterALiveReadAndBeforeItCounts) {
  const std::string_view other_owner = "{metadata: {ownerReferences: [{uid: other}]}}";
  const Object stray = patched(pod(1, other_owner), "{metadata: {labels: {app: null}}}");
  for (const std::string_view selector : {"{}",
                                          "{spec: {selector: {matchLabels: null, matchExpressions: "
                                          "[{key: app, operator: Exists}]}}}"}) {
    const Plan plan =
        plan_for(stored_set(selector), {stray.controlled_by(stored_set()), pod(2, other_owner),
                                        pod(3, "{metadata: {labels: null}}")});
    ASSERT_EQ(steps_of(plan),
              "check that ReplicaSet shop/web exists, update Pod shop/p1, update Pod shop/p2");
    EXPECT_EQ(written(plan.writes()[0]).metadata()["ownerReferences"], yaml("[{uid: other}]"));
    EXPECT_EQ(written(plan.writes()[1]).metadata()["ownerReferences"],
              owned(2, other_owner).metadata()["ownerReferences"]);
    EXPECT_TRUE(status_of(plan).is_null());
  }
}

TEST(ReplicaSet, OnlyReportsWhileItIsBeingDeleted) {
  const Plan plan = plan_for(stored_set(kDeleting),
                             {owned(1), pod(2), owned(3, "{metadata: {labels: {app: db}}}")});
  EXPECT_EQ(steps_of(plan), "");
  EXPECT_EQ(status_of(plan)["replicas"], 1);
}

TEST(ReplicaSet, WithABadSelectorOnlyWarns) {
  for (const std::string_view selector :
       {"null", "{matchLabels: {app: db}}", "{matchExpressions: [{key: app, operator: Near}]}"}) {
    const Plan plan = plan_for(stored_set().with({"spec", "selector"}, yaml(selector)), {pod(1)});
    EXPECT_TRUE(plan.writes().empty()) << selector;
    ASSERT_EQ(plan.events().size(), 1U);
    EXPECT_EQ(plan.events()[0].reason, "InvalidSelector");
  }
}

TEST(ReplicaSet, DeletesInOrderAndByUid) {
  const auto ready_at = [](std::string_view time) {
    return fmt::format(
        R"({{status: {{conditions: [{{type: Ready, status: "True", lastTransitionTime: "{}"}}]}}}})",
        time);
  };
  const auto costing = [](std::string_view cost) {
    return fmt::format(
        R"({{metadata: {{annotations: {{controller.kubernetes.io/pod-deletion-cost: "{}"}}}}}})",
        cost);
  };
  // Each differs from the plain Pod in one way. A later one has the lower name and, except in the
  // tie, UID.
  const std::vector<std::string> order = {
      "{spec: {nodeName: null}}", "{status: {phase: Pending}}", "{status: {phase: Unknown}}",
      std::string(kUnready), costing("-5"), "{spec: {nodeName: crowded}}",
      ready_at("2025-02-01T00:00:55Z"),
      "{status: {containerStatuses: [{restartCount: 0}, {restartCount: 1}]}}",
      R"({spec: {initContainers: [{name: sidecar, restartPolicy: Always}]},
          status: {initContainerStatuses: [{name: sidecar, restartCount: 5}]}})",
      R"({metadata: {creationTimestamp: "2025-01-31T00:00:00Z"}})", costing("99999999999"),
      // Five seconds in a minute, and an ordinary init container's restarts, make no difference.
      ready_at("2025-02-01T00:00:05Z"),
      "{status: {initContainerStatuses: [{name: setup, restartCount: 9}]}}", costing("5")};
  constexpr std::size_t kFirstOfTie = 10;
  const Object deployment = stored_set("{kind: Deployment, metadata: {uid: deployment}}");
  const Object older =
      stored_set("{metadata: {name: older, uid: older}}").controlled_by(deployment);
  std::vector<Object> objects = {older, pod(1, "{spec: {nodeName: crowded}}").controlled_by(older)};
  std::string expected = "check that ReplicaSet shop/web is unchanged";
  for (std::size_t at = 0; at < order.size(); ++at) {
    const int number = 99 - static_cast<int>(at);
    Object plain = owned(number, R"({metadata: {creationTimestamp: "2025-01-01T00:00:00Z"}})")
                       .with({"spec", "nodeName"}, fmt::format("n{}", number));
    if (at >= kFirstOfTie && at + 1 < order.size())
      plain = plain.with({"metadata", "uid"}, fmt::format("tie-{}", at));
    objects.push_back(patched(plain, order[at]));
    expected += fmt::format(", delete Pod shop/p{}", number);
  }
  const Plan plan =
      plan_for(stored_set("{spec: {replicas: 0}}").controlled_by(deployment), objects);
  EXPECT_EQ(steps_of(plan), expected);
  EXPECT_EQ(plan.writes()[0].precondition, Precondition::uid);
}

TEST(ReplicaSet, DeletesNoOtherPodWhileTheWatchHidesADelete) {
  const auto pods_with_unready = [](int unready) {
    std::vector<Object> pods;
    for (const int number : {1, 2, 3})
      pods.push_back(owned(number, number == unready ? kUnready : "{}"));
    return pods;
  };
  const Plan first = plan_for(stored_set(), pods_with_unready(2));
  EXPECT_TRUE(steps_of(first).ends_with("unchanged, delete Pod shop/p2"));
  EXPECT_EQ(steps_of(plan_for(stored_set(), pods_with_unready(3), {}, *first.memory())),
            steps_of(first));
  const Plan shown = plan_for(stored_set(), {owned(1), owned(3)}, {}, *first.memory());
  EXPECT_EQ(*shown.memory(), Value::map());
}

TEST(ReplicaSet, ReportsEachCountAndWaitsForMinReadySeconds) {
  const std::vector<Object> pods = {owned(1, "{metadata: {labels: {tier: front}}}"),
                                    owned(2, kUnready), owned(3, R"({status: {conditions: [
          {type: Ready, status: "True", lastTransitionTime: "2025-02-01T00:00:45Z"}]}})")};
  const Object set = stored_set("{spec: {replicas: 3, minReadySeconds: 60}}");
  const Plan plan = plan_for(set, pods);
  const Value status = status_of(plan);
  EXPECT_EQ(status, yaml(R"({replicas: 3, fullyLabeledReplicas: 1, readyReplicas: 2,
      availableReplicas: 1, terminatingReplicas: 0, observedGeneration: 7})"));
  EXPECT_EQ(plan.final_requeue_delay(), 45s);
  EXPECT_EQ(
      status_of(plan_for(patched(set, "{spec: {minReadySeconds: 0}}"), pods))["availableReplicas"],
      2);

  // A server that drops terminatingReplicas is not sent it again, and one that keeps it is.
  const Object kept = set.with({"status"}, status);
  const Object dropped = kept.without({"status", "terminatingReplicas"});
  std::vector<Object> more = pods;
  more.push_back(owned(4, kDeleting));
  EXPECT_TRUE(plan_for(kept, pods).writes().empty());
  EXPECT_TRUE(plan_for(dropped, more).writes().empty());
  EXPECT_EQ(status_of(plan_for(kept, more)), status.with("terminatingReplicas", 1));
}

TEST(ReplicaSet, HasReplicaFailureWhileItsWritesFail) {
  const Error refusal("no", "Forbidden", 403);
  const auto conditions = [](const Object& set, std::optional<Failure> failure,
                             const Value& remembered = owed_status()) -> Value {
    return status_of(plan_for(set, {owned(1)}, std::move(failure), remembered))["conditions"];
  };
  const Value failed = yaml(R"([{type: ReplicaFailure, status: "True", reason: FailedCreate,
                                 message: "no", lastTransitionTime: "2025-02-01T00:01:00Z"}])");
  EXPECT_EQ(conditions(stored_set(), Failure{refusal, Verb::create}), failed);
  EXPECT_EQ(conditions(stored_set("{spec: {replicas: 0}}"), Failure{refusal, Verb::remove})[0],
            failed[0].with("reason", "FailedDelete").with("message", "unable to delete pods: no"));
  EXPECT_EQ(conditions(stored_set(), Failure{refusal, Verb::replace}), Value());
  EXPECT_EQ(conditions(stored_set(), Failure{Error("", "NamespaceTerminating", 403), Verb::create}),
            Value());

  const Object failing = stored_set().with({"status", "conditions"}, failed);
  EXPECT_EQ(conditions(failing, Failure{Error("other words"), Verb::create}), failed);
  EXPECT_EQ(conditions(failing, {}, /*remembered=*/{}), failed);
  EXPECT_EQ(conditions(failing, {}), Value());
  EXPECT_EQ(conditions(patched(failing, "{spec: {replicas: 1}}"), Failure{refusal, Verb::create}),
            Value());
  const Value foreign = yaml("{type: Other}");
  EXPECT_EQ(conditions(failing.with({"status", "conditions"}, failed.appended(foreign)), {}),
            Value::array({foreign}));
}

TEST(ReplicaSet, LeavesTheStatusToTheRunThatSeesItsNewPods) {
  Workbench bench(replica_set_controller(), replica_set());
  EXPECT_EQ(bench.run(), "create Pod web-1, create Pod web-2");
  bench.edit("{spec: {replicas: 3}}");
  EXPECT_EQ(bench.run(), "create Pod web-3, status");
  EXPECT_EQ(bench.run(), "status");
  EXPECT_EQ(bench.run(), "");
}

TEST(ReplicaSet, WaitsEverLongerToReplaceAPodThatIsRejected) {
  Workbench bench(replica_set_controller(), replica_set("{spec: {replicas: 1}}"));
  bench.settle();
  int number = 1;
  for (const Duration wait : {1s, 2s, 4s}) {
    bench.edit("Pod", fmt::format("web-{}", number), "{status: {phase: Failed, reason: OutOfcpu}}");
    EXPECT_EQ(bench.settle(), "");
    EXPECT_EQ(bench.plan.requeue_delay(), wait);
    bench.now += wait;
    EXPECT_EQ(bench.settle(), fmt::format("create Pod web-{}", ++number));
  }
  // Neither a new replica nor the successor of an old Pod has to wait.
  bench.edit("Pod", "web-4", "{status: {phase: Failed, reason: OutOfcpu}}");
  bench.edit("{spec: {replicas: 2}}");
  EXPECT_EQ(bench.settle(), "create Pod web-5");
  bench.now += 1h;
  bench.edit("Pod", "web-5", "{status: {phase: Failed, reason: Evicted}}");
  EXPECT_EQ(bench.settle(), "create Pod web-6, create Pod web-7");
}

TEST(ReplicaSet, TakesAWaveOfEvictionsForNoTightLoop) {
  // Twenty Pods were made a second apart, and all have been evicted by a minute later.
  const auto created_after = [](std::string_view conditions) {
    std::vector<Object> pods;
    for (int second = 10; second < 30; ++second) {
      pods.push_back(owned(second, fmt::format(R"({{
          metadata: {{creationTimestamp: "2025-02-01T00:00:{}Z"}},
          status: {{phase: Failed, reason: Evicted, conditions: {}}}}})",
                                               second + 20, conditions)));
    }
    const Plan plan = plan_for(stored_set("{spec: {replicas: 20}}"), pods);
    return std::ranges::count(plan.writes(), Verb::create, &Write::verb);
  };
  EXPECT_EQ(created_after(R"([{type: Ready, status: "False",
                               lastTransitionTime: "2025-02-01T00:01:00Z"}])"),
            20);
  // If none was ever ready, the last five wait for 16 s from their creation.
  EXPECT_EQ(created_after("null"), 15);
}

TEST(ReplicaSet, TriesAgainSoonIfTheQuotaThatRefusedItHasChanged) {
  const Failure refusal{Error(R"(pods "web-x" is forbidden: exceeded quota: small, requested: )"
                              "cpu=1,pods=1, used: cpu=2,pods=3, limited: cpu=2,pods=3",
                              "Forbidden", 403),
                        Verb::create};
  const Object quota(yaml(R"({apiVersion: v1, kind: ResourceQuota,
      metadata: {namespace: shop, name: small},
      status: {hard: {cpu: "2", pods: "3"}, used: {cpu: 2000m, pods: "3"}}})"));
  const Plan unchanged = plan_for(stored_set(), {quota}, refusal);
  EXPECT_EQ(join(unchanged.waits(), "|"), "ResourceQuota small to have room");
  EXPECT_FALSE(unchanged.final_requeue_delay());
  for (const char* change :
       {R"({status: {hard: {pods: "9"}}})", R"({status: {used: {cpu: "1"}}})"}) {
    EXPECT_EQ(plan_for(stored_set(), {patched(quota, change)}, refusal).final_requeue_delay(), 1s);
  }
}

TEST(ReplicationController, IsAReplicaSetWithAPlainSelector) {
  Workbench bench(replication_controller(), replica_set(R"({apiVersion: v1,
      kind: ReplicationController, spec: {selector: {matchLabels: null, app: web}}})"));
  bench.put(pod(7));
  EXPECT_EQ(bench.settle(), "read web, edit Pod p7, create Pod web-1");
  EXPECT_EQ(bench.subject()["status"], yaml(R"({replicas: 2, fullyLabeledReplicas: 1,
      readyReplicas: 1, availableReplicas: 1, observedGeneration: 1})"));
}

}  // namespace
}  // namespace keelson::controller_manager::test

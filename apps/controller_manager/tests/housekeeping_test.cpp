// Pod garbage collection, finished Jobs' time to live, and what every namespace is given.

#include <gtest/gtest.h>

#include "apps/controller_manager/pod_gc/controller.h"
#include "apps/controller_manager/root_ca/controller.h"
#include "apps/controller_manager/service_account/controller.h"
#include "apps/controller_manager/tests/batch_objects.h"
#include "apps/controller_manager/ttl_after_finished/controller.h"

namespace keelson::controller_manager::test {
namespace {

using endpoints::test::kDeleting;
using endpoints::test::node;
using endpoints::test::pod;

View collector_view(const std::vector<Object>& objects, std::string_view time = "00:00:00",
                    Value memory = {}) {
  return View::of(objects, pod_gc_controllers(1).front().caches, std::move(memory),
                  {.time = at(time)});
}

Plan stranded_plan(std::string_view name, View view) {
  return reconcile_stranded_pods(Key("", name), view).value();
}

TEST(PodGc, FailsAndThenForcesThePodsOfANodeThatStaysMissing) {
  const std::vector<Object> pods{
      pod(0), pod(1, "{status: {phase: Succeeded}}"), pod(2, "{spec: {nodeName: b}}"),
      patched(pod(3, kDeleting), "{metadata: {finalizers: [a/b]}, status: {phase: Failed}}")};
  const Plan first = stranded_plan("a", collector_view(pods));
  EXPECT_EQ(first.requeue_delay(), 40s);
  const Value& memory = *first.memory();
  EXPECT_EQ(summary_of(stranded_plan("a", collector_view(pods, "00:00:39", memory))), "");
  const Plan due = stranded_plan("a", collector_view(pods, "00:00:40", memory));
  ASSERT_EQ(summary_of(due), "read a, status p0, delete p1");
  EXPECT_EQ(status_written(due)["phase"], "Failed");
  EXPECT_EQ(status_written(due)["conditions"][0]["reason"], "DeletionByPodGC");
  EXPECT_EQ(due.writes()[1].grace_period, 0s);

  const Plan back = stranded_plan("a", collector_view({pod(0), node("a")}, "00:00:40", memory));
  EXPECT_TRUE(back.empty() && back.memory() && back.memory()->is_null());
}

TEST(PodGc, ForcesTerminatingPodsThatNoKubeletWillEnd) {
  const Object tainted = node("a", "{spec: {taints: [{key: node.kubernetes.io/out-of-service}]}}");
  const Object down = patched(tainted, "{status: {conditions: [{type: Ready, status: Unknown}]}}");
  const auto summary = [](std::string_view name, const Object& with) {
    return summary_of(stranded_plan(
        name, collector_view({with, pod(0), pod(1, kDeleting), pod(2, "{spec: {nodeName: null}}"),
                              pod(3, kDeleting).without({"spec", "nodeName"})})));
  };
  EXPECT_EQ(summary("a", tainted), "");
  EXPECT_EQ(summary("a", down.without({"spec"})), "");
  EXPECT_EQ(summary("a", down), "read a, status p1");
  EXPECT_EQ(summary("", down), "status p3");
}

TEST(PodGc, TrimsFinishedPodsEvictedFirstAndThenByAge) {
  const auto ended = [](int number, int year, std::string_view status) {
    return pod(number, fmt::format(R"({{metadata: {{creationTimestamp: "{}-01-01T00:00:00Z"}},
                                        status: {}}})",
                                   year, status));
  };
  View view = collector_view({ended(0, 2001, "{}"), ended(1, 2003, "{phase: Failed}"),
                              ended(2, 2002, "{phase: Succeeded}"),
                              ended(3, 2004, "{phase: Failed, reason: Evicted}")});
  EXPECT_EQ(summary_of(reconcile_finished_pods({}, view, 1).value()), "delete p3, delete p2");
  EXPECT_EQ(summary_of(reconcile_finished_pods({}, view, 3).value()), "");
  EXPECT_EQ(pod_gc_controllers(0).size(), 1U);
}

TEST(TtlAfterFinished, DeletesThatVersionOfAJobOnTime) {
  const auto plan_at = [](std::string_view time, std::string_view patch) {
    const Object finished = job(R"({spec: {ttlSecondsAfterFinished: 60}, status: {conditions: [
        {type: Failed, status: "True", lastTransitionTime: "2025-02-01T00:00:00Z"}]}})");
    View view = View::of({}, {}, {}, {.time = at(time)});
    return reconcile_finished_job(
               ttl_after_finished_controller().caches.front().project(patched(finished, patch)),
               view)
        .value();
  };
  EXPECT_EQ(plan_at("00:00:45", "{}").requeue_delay(), 15s);
  const Plan due = plan_at("00:01:00", "{}");
  ASSERT_EQ(summary_of(due), "delete work");
  EXPECT_EQ(due.writes()[0].propagation, "Foreground");
  EXPECT_EQ(due.writes()[0].precondition, Precondition::version);
  for (const std::string_view patch :
       {kDeleting, std::string_view("{spec: {ttlSecondsAfterFinished: null}}"),
        std::string_view("{status: {conditions: [{type: FailureTarget, status: 'True'}]}}")}) {
    EXPECT_TRUE(plan_at("09:00:00", patch).empty()) << patch;
  }
}

TEST(Namespaces, GetADefaultAccount) {
  const Object shop = Object::make(resources::namespaces(), "", "shop");
  const auto summary = [](const Object& ns, std::string_view account) {
    View view = View::of({Object::make(resources::service_accounts(), "shop", account)},
                         service_account_controller().caches);
    return summary_of(reconcile_default_account(ns, view).value());
  };
  EXPECT_EQ(summary(shop, "other"), "create default");
  EXPECT_EQ(summary(shop, "default"), "");
  EXPECT_EQ(summary(patched(shop, kDeleting), "other"), "");
}

TEST(Namespaces, GetTheRootCaWithoutAnyConfigMapsDataBeingCached) {
  const std::vector<CacheOptions> caches = root_ca_controller("PEM").caches;
  EXPECT_TRUE(caches.back().fields.has_only_metadata());
  const auto plan_with = [&](const std::vector<Object>& maps) {
    View view = View::of(maps, caches);
    return reconcile_root_ca(Object::make(resources::namespaces(), "", "shop"), view, "PEM")
        .value();
  };
  const Object made =
      plan_with({}).writes().at(0).object.with({"metadata", "resourceVersion"}, "7");
  EXPECT_EQ(made["data"], yaml("{ca.crt: PEM}"));
  EXPECT_EQ(summary_of(plan_with({made.with_annotation("kubernetes.io/description", "ours")})), "");
  for (const char* patch :
       {"{data: {ca.crt: old}}", "{data: {extra: x}}", "{metadata: {annotations: null}}"}) {
    const Object damaged = patched(made, patch);
    EXPECT_EQ(edited_by(plan_with({damaged}).writes().at(0), damaged), made) << patch;
  }
  View view = View::of({made}, caches);
  EXPECT_TRUE(
      reconcile_root_ca(Object::make(resources::namespaces(), "", "shop"), view, "")->empty());
}

}  // namespace
}  // namespace keelson::controller_manager::test

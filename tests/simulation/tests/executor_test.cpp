#include "tests/simulation/tests/runtime_fixture.h"

namespace keelson::simulation {
namespace {

class Plans : public SimulatedRuntime {
 protected:
  Result<Executed> execute(const Plan& plan, ExecuteOptions options = {}) {
    return loop_.run(runtime_->execute(plan, std::move(options)));
  }
  void set_pod_quota(std::size_t quota) {
    server_->refuse = [this, quota](const scripted::Received& call) {
      const bool creates = call.request.method == "POST" && call.request.target.contains("/pods");
      return creates && store_.all(resources::pods()).size() >= quota ? 403 : 0;
    };
  }
  // How many Pods were asked for at each moment.
  std::vector<int> batches() const {
    std::map<Instant, int> by_time;
    for (const auto& call : server_->requests("POST", "/pods")) ++by_time[call.time];
    std::vector<int> sizes;
    sizes.reserve(by_time.size());
    for (const auto& [time, size] : by_time) sizes.push_back(size);
    return sizes;
  }
  void start_async() {
    start({.name = "test",
           .resource = resources::services(),
           .reconcile = AsyncReconciler(create_midway)});
  }

  static Task<Result<Plan>> create_midway(Key /*key*/, View view, Client /*client*/) {
    KEELSON_CO_CHECK(co_await view.execute(Plan().create(named(resources::secrets(), "made"))));
    co_return Plan();
  }

  const std::vector<CacheOptions> pods_ = {{.query = {.resource = resources::pods()}}};
};

Plan pod_creations(std::size_t count) {
  Plan plan;
  for (std::size_t i = 0; i < count; ++i)
    plan.create(named(resources::pods(), "").with({"metadata", "generateName"}, "p-"));
  return plan;
}

// Keeps so many Pods, and reports how many are ready and what last went wrong.
Result<Plan> keep_pods(const Object& owner, View& view, const std::size_t& wanted) {
  const std::vector<Object> pods = view.list(resources::pods());
  const auto ready =
      std::ranges::count_if(pods, [](const Object& pod) { return pod["status"].is_map(); });
  Value status = Value::map({{"pods", pods.size()}, {"ready", ready}});
  if (const auto failure = view.last_failure(); failure && failure->verb == Write::Verb::create)
    status = status.with("refusal", failure->error.code());
  return Plan()
      .in_parallel(pod_creations(wanted - pods.size()))
      .finally(Plan().update_status(owner, status).set_condition("Seen", true, "Seen"));
}

TEST_F(Plans, StartSlowly) {
  ASSERT_TRUE(execute(Plan().in_parallel(pod_creations(20))));
  EXPECT_EQ(batches(), (std::vector{1, 2, 4, 8, 5}));
}

TEST_F(Plans, StartNoBatchAfterARefusal) {
  set_pod_quota(4);
  EXPECT_EQ(execute(Plan().in_parallel(pod_creations(500))).error().code(), 403);
  EXPECT_EQ(batches(), (std::vector{1, 2, 4}));
}

TEST_F(Plans, FinishAGroupInWhichOneObjectIsProtectedAndThenStop) {
  Plan removals;
  for (int i = 0; i < 5; ++i) removals.remove(create(named(resources::pods(), std::to_string(i))));
  server_->refuse = [](const scripted::Received& call) {
    return call.request.target.contains("/pods/0") ? 403 : 0;
  };
  const Plan plan = Plan().in_parallel(removals).create(named(resources::pods(), "later"));
  EXPECT_EQ(execute(plan).error().code(), 403);
  EXPECT_EQ(store_.all(resources::pods()).size(), 1U);
}

TEST_F(Plans, DoNotSpinInADryRun) {
  connect({.dry_run = true});
  start(resources::services(), [](const Object& owner, View& /*view*/) -> Result<Plan> {
    return Plan().remove(owner).requeue_after(0s);
  });
  EXPECT_LE(runs_after("test", [] {}), 2);
}

TEST_F(Plans, ReportAFailureInTheirFinalWrites) {
  set_pod_quota(3);
  start(resources::services(), ObjectReconciler(keep_pods, std::size_t{5}), pods_);
  EXPECT_EQ(owner()["status"].without("conditions"), yaml("{pods: 3, ready: 0, refusal: 403}"));
  EXPECT_EQ(owner()["status"]["conditions"][0]["type"], "Seen");
  pass(10min);
  EXPECT_LT(count("POST", "/pods"), 30U);

  set_pod_quota(5);
  pass(6min);
  EXPECT_EQ(owner()["status"].without("conditions"), yaml("{pods: 5, ready: 0}"));
}

TEST_F(Plans, KeepAFinalRequeueHoweverLongTheBackoff) {
  set_pod_quota(0);
  start(resources::services(), [](const Object& /*owner*/, View& /*view*/) -> Result<Plan> {
    return pod_creations(1).requeue_after(1s).finally(Plan().requeue_after(10s));
  });
  pass(10min);
  const std::size_t before = count("POST", "/pods");
  pass(1min);
  EXPECT_NEAR(static_cast<double>(count("POST", "/pods") - before), 6, 1);
}

TEST_F(Plans, DoNotSlowAKeyForLaterChangesToWhatItCreated) {
  start(resources::services(), ObjectReconciler(keep_pods, std::size_t{200}), pods_);
  ASSERT_EQ(count("POST", "/pods"), 200U);
  const Objects pods = store_.all(resources::pods());
  int ready = 0;
  for (const auto& [key, pod] : pods) {
    set(resources::pods(), key.name(), {"status", "phase"}, "Running");
    pass(50ms);
    ASSERT_EQ(owner()["status"]["ready"], ++ready);
    if (ready == 30) break;
  }
}

TEST_F(Plans, DoNotRepeatAGeneratedNameHoweverSlowTheWatch) {
  start(resources::services(), ObjectReconciler(keep_pods, std::size_t{2}), pods_);
  const Object lost = store_.all(resources::pods()).begin()->value;
  ASSERT_TRUE(store_.remove(Actor::user, lost));
  // The deletion is on its way already, so only the replacement is late.
  server_->refuse = [this](const scripted::Received& call) {
    if (call.request.method == "POST") server_->watch_lag = 2min;
    return 0;
  };
  pass(3min);
  EXPECT_EQ(count("POST", "/pods"), 3U);
}

TEST_F(Plans, DeleteByUidWhateverHasChanged) {
  const Object read = create(named(resources::pods(), "p"));
  set(resources::pods(), "p", {"status", "phase"}, "Running");
  EXPECT_EQ(execute(Plan().remove(read)).error().code(), 409);
  const Plan by_uid = Plan().remove(
      read, {.precondition = Precondition::uid, .propagation = "Orphan", .grace_period = 5s});
  ASSERT_TRUE(execute(by_uid));
  EXPECT_EQ(stored(resources::pods(), "p")["metadata"]["finalizers"], yaml("[orphan]"));
  set(resources::pods(), "p", {"metadata", "finalizers"}, Value());
  EXPECT_TRUE(stored(resources::pods(), "p").is_null());
  const Value sent = parse_json(server_->requests("DELETE", "/pods/p").back().request.body).value();
  EXPECT_EQ(sent["propagationPolicy"], "Orphan");
  EXPECT_EQ(sent["gracePeriodSeconds"], 5);

  create(named(resources::pods(), "p"));
  EXPECT_EQ(execute(by_uid).error().code(), 409);
}

TEST_F(Plans, WaitForTheDeletionAndNotForAnEarlierChange) {
  create(named(resources::pods(), "p"));
  runtime_->watch(pods_[0]);
  runtime_->watch({.query = {.resource = resources::services()}});
  pass(1s);
  server_->watch_lag = 5s;
  set(resources::pods(), "p", {"status", "phase"}, "Running");
  start(resources::services(), [](const Object& /*owner*/, View& view) -> Result<Plan> {
    const auto pod = view.get(resources::pods(), "a", "p");
    return pod ? Plan().remove(*pod, {.precondition = Precondition::uid}) : Plan();
  });
  pass(2min);
  EXPECT_EQ(count("DELETE", "/pods/p"), 1U);
}

// A Secret is a copy, which goes when the ConfigMap "source" does.
Result<Plan> delete_orphan(const Object& copy, View& view) {
  const Key source("a", "source");
  if (view.get(resources::config_maps(), source)) return Plan();
  return Plan().require_absent(resources::config_maps(), source).remove(copy);
}

class LiveReads : public Plans {
 protected:
  // The cache of ConfigMaps is empty, and from now on an hour behind.
  void load_caches(int copies, RuntimeOptions options = {}) {
    connect(std::move(options));
    for (int i = 0; i < copies; ++i) create(named(resources::secrets(), fmt::format("copy-{}", i)));
    runtime_->watch({.query = {.resource = resources::config_maps()}});
    runtime_->watch({.query = {.resource = resources::secrets()}});
    pass(1s);
    server_->watch_lag = 1h;
  }
};

TEST_F(LiveReads, KeepAStaleCacheFromDeleting) {
  load_caches(1);
  create(named(resources::config_maps(), "source"));
  start(resources::secrets(), delete_orphan);
  EXPECT_GT(count("GET", "/configmaps/source"), 0U);
  EXPECT_EQ(count("DELETE", ""), 0U);
}

TEST_F(LiveReads, AreSharedByKeysThatAskAtOnce) {
  load_caches(16);
  start(resources::secrets(), delete_orphan);
  EXPECT_EQ(store_.all(resources::secrets()).size(), 0U);
  EXPECT_LE(count("GET", "/configmaps/source"), 2U);
}

TEST_F(LiveReads, ArePrintedByADryRun) {
  load_caches(1, {.dry_run = true});
  ::testing::internal::CaptureStdout();
  start(resources::secrets(), delete_orphan);
  EXPECT_EQ(::testing::internal::GetCapturedStdout(),
            "check that ConfigMap a/source does not exist\ndelete Secret a/copy-0\n");
  EXPECT_EQ(count("DELETE", ""), 0U);
}

TEST_F(LiveReads, ListByNameWithoutTheRightToGet) {
  server_->refuse = [](const scripted::Received& call) {
    return call.request.target.contains("/configmaps/") ? 403 : 0;
  };
  const Object source = create(named(resources::config_maps(), "source"));
  const Plan plan = Plan()
                        .require_absent(resources::config_maps(), source.key())
                        .remove(create(named(resources::secrets(), "copy")));
  EXPECT_EQ(execute(plan).error().code(), 409);
  ASSERT_TRUE(store_.remove(Actor::user, source));
  EXPECT_TRUE(execute(plan));
  EXPECT_EQ(count("GET", "/configmaps/source"), 1U);
  EXPECT_EQ(count("DELETE", "/secrets/copy"), 1U);
}

TEST_F(LiveReads, SearchANamespaceByMoreThanMetadata) {
  load_caches(1);
  create(named(resources::config_maps(), "source").with({"data", "uses"}, "copy-0"));
  const Plan plan =
      Plan()
          .require_none_listed(resources::config_maps(), "a", "uses it",
                               [](const Object& map) { return map["data"]["uses"] == "copy-0"; })
          .remove(Object(stored(resources::secrets(), "copy-0")));
  EXPECT_EQ(execute(plan).error().code(), 409);
  set(resources::config_maps(), "source", {"data", "uses"}, "another");
  EXPECT_TRUE(execute(plan));
}

TEST_F(LiveReads, PauseBetweenListsOfALargeCollection) {
  load_caches(1);
  for (int number = 0; number < 1000; ++number)
    create(named(resources::config_maps(), std::to_string(number)));
  const Plan plan = Plan()
                        .require_none_listed(resources::config_maps(), "a", "uses it",
                                             [](const Object& /*map*/) { return true; })
                        .remove(Object(stored(resources::secrets(), "copy-0")));
  const Instant began = now();
  for (int times = 0; times < 11; ++times) EXPECT_EQ(execute(plan).error().code(), 409);
  EXPECT_GE(now() - began, 1s);
}

TEST_F(LiveReads, GetAgainWhenThatRightComesBack) {
  const Plan plan = Plan()
                        .require_absent(resources::config_maps(), Key("a", "source"))
                        .remove(create(named(resources::secrets(), "copy")));
  server_->refuse = [](const scripted::Received& call) {
    return call.request.target.contains("/configmaps") ? 403 : 0;
  };
  EXPECT_EQ(execute(plan).error().code(), 403);
  server_->refuse = [](const scripted::Received& call) {
    return call.request.target.contains("/configmaps?") ? 403 : 0;
  };
  EXPECT_TRUE(execute(plan));
}

TEST_F(LiveReads, TellAnObjectFromItsSuccessorAndAVersionFromTheNext) {
  const auto passes = [&](Plan plan) {
    return execute(plan.apply(named(resources::secrets(), "s"))).has_value();
  };
  const Resource& maps = resources::config_maps();
  const Object first = create(named(maps, "m"));
  EXPECT_TRUE(passes(Plan().require_unchanged(first)));
  EXPECT_FALSE(passes(Plan().require_absent(maps, Key("a", ""), first.uid())));
  set(maps, "m", {"data", "k"}, "v");
  EXPECT_FALSE(passes(Plan().require_unchanged(first)));
  EXPECT_TRUE(passes(Plan().require_present(first)));
  ASSERT_TRUE(store_.remove(Actor::user, first));
  create(named(maps, "m"));
  EXPECT_FALSE(passes(Plan().require_present(first)));
  EXPECT_TRUE(passes(Plan().require_absent(maps, first.key(), first.uid())));
}

TEST_F(LiveReads, ThatFailSkipTheFinalWritesToo) {
  create(named(resources::secrets(), "copy"));
  start(resources::secrets(), [](const Object& copy, View& /*view*/) -> Result<Plan> {
    return Plan()
        .require_absent(resources::services(), Key("a", "owner"))
        .finally(Plan().remove(copy).ready());
  });
  EXPECT_GT(count("GET", "/services/owner"), 0U);
  EXPECT_EQ(count("DELETE", "") + count("PATCH", "/secrets"), 0U);
}

TEST_F(Plans, CheckTheLeaseAgainAfterWaitingOutA429) {
  bool leads = true;
  connect({.may_write = [&] { return leads; }});
  server_->refuse = [&](const scripted::Received& call) {
    return call.request.method == "POST" && std::exchange(leads, false) ? 429 : 0;
  };
  EXPECT_EQ(execute(pod_creations(1)).error().reason(), "Unsent");
  EXPECT_EQ(count("POST", "/pods"), 1U);
  EXPECT_EQ(store_.all(resources::pods()).size(), 0U);
}

TEST_F(Plans, NeedTheLeaseUnlessTheyAreThisReplicasAlone) {
  connect({.may_write = [] { return false; }});
  start_async();
  EXPECT_FALSE(execute(pod_creations(1)));
  EXPECT_EQ(count("POST", "/secrets") + count("POST", "/pods"), 0U);
  EXPECT_EQ(execute(pod_creations(1), {.needs_lease = false}).value().written.size(), 1U);
}

TEST_F(Plans, AreMadeMidwayByAnAsyncReconciler) {
  start_async();
  EXPECT_FALSE(stored(resources::secrets(), "made").is_null());
}

TEST_F(Plans, AreOnlyPrintedInADryRunWhoeverMadeThem) {
  connect({.dry_run = true});
  ::testing::internal::CaptureStdout();
  start_async();
  EXPECT_TRUE(execute(Plan().remove(Object(owner())), {.needs_lease = false}));
  const std::string printed = ::testing::internal::GetCapturedStdout();
  EXPECT_TRUE(printed.starts_with("create Secret a/made {")) << printed;
  EXPECT_TRUE(printed.ends_with("}\ndelete Service a/owner\n")) << printed;
  EXPECT_EQ(count("POST", "") + count("DELETE", ""), 0U);
}

TEST_F(Plans, RepeatNeitherAnApplyNorAWarningAtAResync) {
  connect({.resync_period = 1s});
  start(
      resources::services(),
      [](const Object& owner, View& /*view*/) -> Result<Plan> {
        return Plan().apply(named(resources::pods(), "child")).warn(owner, "Odd", "this is odd");
      },
      pods_);
  EXPECT_GT(runs_after("test", [&] { pass(1min); }), 50);
  EXPECT_EQ(count("PATCH", "/pods/child"), 1U);
  EXPECT_EQ(count("POST", "/events") + count("PATCH", "/events"), 1U);
}

}  // namespace
}  // namespace keelson::simulation

#include "src/controller/tests/cluster/runtime_fixture.h"

namespace keelson {
namespace {

// Copies into a ConfigMap the Secret of its name.
Result<Plan> mirror_secret(const Object& map, View& view) {
  const auto cached = view.get(resources::secrets(), map.key());
  if (!cached) return Plan().update(map, map.with({"data", "k"}, "none"));
  KEELSON_TRY(const Object secret, view.whole(*cached));
  return Plan().update(map, map.with({"data", "k"}, secret["data"]["k"]));
}

TEST_F(RuntimeTest, FollowsWhatItReadMissesIncluded) {
  connect();
  watch_secrets(true);
  create(resources::config_maps(), "a");
  start(mirror_secret);
  ASSERT_TRUE(holds_eventually("configmaps", "a", "none"));
  create(resources::secrets(), "a", Value::map({{"k", "b25l"}}));
  ASSERT_TRUE(holds_eventually("configmaps", "a", "b25l"));
  set("secrets", "a", "dHdv");
  ASSERT_TRUE(holds_eventually("configmaps", "a", "dHdv"));

  relay_.refuse();
  cluster().request("DELETE", path("secrets", "a"));
  ASSERT_TRUE(runs_until([&] { return runtime_->unready(0s).size() == 2; }));
  relay_.restore();
  EXPECT_TRUE(holds_eventually("configmaps", "a", "none"));
  EXPECT_TRUE(runs_until([&] { return runtime_->unready(0s).empty(); }));
}

TEST_F(RuntimeTest, FetchesWholeObjectsLargerThanItsBudget) {
  connect({.whole_object_bytes = 1});
  watch_secrets(true);
  create(resources::config_maps(), "a");
  create(resources::secrets(), "a", Value::map({{"k", "b25l"}}));
  start(mirror_secret);
  EXPECT_EQ(settle(), 0U);
  EXPECT_EQ(read("configmaps", "a")["data"]["k"], "b25l");
}

TEST_F(RuntimeTest, WritesNothingForLackOfKnowledge) {
  connect();
  create(resources::config_maps(), "a", Value::map({{"k", "kept"}}));
  create(resources::secrets(), "a", Value::map({{"k", "b25l"}}));
  start(mirror_secret);
  EXPECT_EQ(settle(), 1U);
  EXPECT_EQ(read("configmaps", "a")["data"]["k"], "kept");
  watch_secrets();
  EXPECT_TRUE(holds_eventually("configmaps", "a", "b25l"));
}

TEST_F(RuntimeTest, WritesNothingWithoutTheLease) {
  connect({.may_write = [] { return false; }});
  watch_secrets();
  create(resources::config_maps(), "a", Value::map({{"k", "kept"}}));
  start(mirror_secret);
  EXPECT_EQ(settle(), 1U);
  EXPECT_EQ(read("configmaps", "a")["data"]["k"], "kept");
}

TEST_F(RuntimeTest, GeneratedNamesAreNotMadeTwice) {
  connect();
  watch_secrets();
  for (int i = 0; i < 40; ++i) create(resources::config_maps(), fmt::format("m{}", i));
  start([](const Object& map, View& view) -> Result<Plan> {
    const Value labels = Value::map({{"of", map.name()}});
    if (!view.list(resources::secrets(), map.ns(), LabelSelector::from_labels(labels)).empty())
      return Plan();
    // The first write's event wakes this key before the second's is cached.
    return Plan()
        .update(map, map.with({"data", "k"}, map.resource_version()))
        .create(Object::make(resources::secrets(), map.ns(), "")
                    .with({"metadata", "generateName"}, "made-")
                    .with({"metadata", "labels"}, labels));
  });
  EXPECT_EQ(settle(), 0U);
  EXPECT_EQ(read("secrets")["items"].size(), 40U);
}

TEST_F(RuntimeTest, RepairsWhatItApplied) {
  connect();
  watch_secrets();
  create(resources::config_maps(), "a");
  start([](const Object& map, View& /*view*/) -> Result<Plan> {
    return Plan().apply(Object::make(resources::secrets(), map.ns(), "child")
                            .with({"data", "k"}, "b25l")
                            .controlled_by(map));
  });
  ASSERT_TRUE(holds_eventually("secrets", "child", "b25l"));
  set("secrets", "child", "dHdv");
  ASSERT_TRUE(holds_eventually("secrets", "child", "b25l"));
}

TEST_F(RuntimeTest, NeverDeletesAVersionThatItDidNotRead) {
  connect();
  create(resources::config_maps(), "a", Value::map({{"k", "unwanted"}}));
  runtime_->add(
      {.name = "test",
       .resource = resources::config_maps(),
       .reconcile = ObjectReconciler([](const Object& map, View& /*view*/) -> Result<Plan> {
         return map["data"]["k"] == "unwanted" ? Plan().remove(map) : Plan();
       })});
  ASSERT_TRUE(runs_until([&] { return runtime_->unready(0s).empty(); }));
  // The loop is not running, so the cache is behind when the key has its turn.
  set("configmaps", "a", "saved");
  runtime_->start();
  EXPECT_EQ(settle(), 0U);
  EXPECT_EQ(read("configmaps", "a")["data"]["k"], "saved");
  set("configmaps", "a", "unwanted");
  EXPECT_TRUE(runs_until([&] { return read("configmaps", "a").is_null(); }));
}

TEST_F(RuntimeTest, TellsAWarningOnceHoweverManyKeysGiveIt) {
  connect();
  for (const char* name : {"a", "b", "c"}) create(resources::config_maps(), name);
  start([](const Object& map, View& view) -> Result<Plan> {
    return Plan().warn(view.list(resources::config_maps(), map.ns()).front(), "Odd", "this is odd");
  });
  EXPECT_EQ(settle(), 0U);
  // This waits until the Events are written.
  loop_.run(runtime_->stop());
  ASSERT_TRUE(runs_until([&] { return read("events")["items"].size() > 0; }));
  const Value events = read("events")["items"];
  ASSERT_EQ(events.size(), 1U);
  EXPECT_EQ(events[0]["count"], 1);
  EXPECT_EQ(events[0]["involvedObject"]["name"], "a");
  EXPECT_TRUE(
      cluster().kubectl({"-n", ns_, "describe", "configmap", "a"}).value().contains("this is odd"));
}

TEST_F(RuntimeTest, TriggersNameKeysThatHaveNoObjectYet) {
  connect();
  watch_secrets();
  create(resources::secrets(), "early");
  const auto make_twin = [](const Key& key, View& view) -> Result<Plan> {
    const auto twin = view.get(resources::config_maps(), key);
    const bool is_needed = view.get(resources::secrets(), key).has_value();
    if (twin && !is_needed) return Plan().remove(*twin);
    if (twin || !is_needed) return Plan();
    return Plan().create(
        Object::make(resources::config_maps(), key.ns(), key.name()).with({"data", "k"}, "twin"));
  };
  const auto same_key = [](const Change& change, View& /*view*/) {
    return std::vector{change.latest().key()};
  };
  runtime_->add({.name = "test",
                 .resource = resources::config_maps(),
                 .reconcile = KeyReconciler(make_twin),
                 .triggers = {{.resource = resources::secrets(), .keys = same_key}}});
  runtime_->start();
  ASSERT_TRUE(holds_eventually("configmaps", "early", "twin"));
  create(resources::secrets(), "late");
  cluster().request("DELETE", path("secrets", "early"));
  EXPECT_TRUE(holds_eventually("configmaps", "late", "twin"));
  EXPECT_TRUE(runs_until([&] { return read("configmaps", "early").is_null(); }));
}

Task<Result<Plan>> ask_the_server(Key key, View view, Client client) {
  const auto map = view.get(resources::config_maps(), key);
  if (!map) co_return Plan();
  KEELSON_CO_TRY(const Value version, co_await client.call({.target = "/version"}));
  co_return Plan().update(*map, map->with({"data", "k"}, version["major"]));
}

TEST_F(RuntimeTest, ACoroutineMayCallOut) {
  connect().add({.name = "test",
                 .resource = resources::config_maps(),
                 .reconcile = AsyncReconciler(ask_the_server)});
  runtime_->start();
  create(resources::config_maps(), "a");
  EXPECT_TRUE(holds_eventually("configmaps", "a", "1"));
}

TEST_F(RuntimeTest, ALateResourceGetsItsFinalizerStatusAndConditionInOnePlan) {
  const Resource sites{.group = "example.com", .version = "v1", .plural = "sites", .kind = "Site"};
  const auto reconcile = [](const Object& site, View& /*view*/) -> Result<Plan> {
    if (site.is_deleting())
      return Plan().remove_finalizer(site, "example.com/clean").not_ready("Deleting");
    return Plan()
        .add_finalizer(site, "example.com/clean")
        .update_status(site, Value::map({{"pages", 3}}))
        .ready();
  };
  connect().add({.name = "test", .resource = sites, .reconcile = ObjectReconciler(reconcile)});
  runtime_->start();
  EXPECT_EQ(settle(), 0U);
  EXPECT_EQ(runtime_->cache(sites)->state(), Cache::State::absent);

  ASSERT_TRUE(define(sites));
  const std::string all = fmt::format("/apis/example.com/v1/namespaces/{}/sites", ns_);
  ASSERT_TRUE(runs_until(
      [&] { return cluster().request("POST", all, Object::make(sites, ns_, "a").value()).ok(); }));
  ASSERT_TRUE(
      runs_until([&] { return cluster().get(all + "/a")["status"]["conditions"].size() == 1; }));
  EXPECT_EQ(settle(), 0U);
  const Value site = cluster().get(all + "/a");
  EXPECT_EQ(site["metadata"]["finalizers"], Value::array({"example.com/clean"}));
  EXPECT_EQ(site["status"]["pages"], 3);
  EXPECT_EQ(site["status"]["conditions"][0]["observedGeneration"], 1);
  EXPECT_EQ(cluster().request_count({R"(resource="sites")", R"(verb="PATCH")"}), 3);
  cluster().request("DELETE", all + "/a");
  EXPECT_TRUE(runs_until([&] { return cluster().get(all + "/a").is_null(); }));
}

}  // namespace
}  // namespace keelson

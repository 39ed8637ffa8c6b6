#include <future>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/proxy/fleet/tests/cluster/fleet_fixture.h"

namespace keelson::proxy::fleet {
namespace {

constexpr std::string_view kWatched = "/api/v1/namespaces/watches/configmaps";

Value events_in(std::string_view text) {
  std::vector<Value> events;
  for (const std::string_view line : split(text, '\n')) {
    if (const Result<Value> event = parse_json(line)) events.push_back(*event);
  }
  return Value::array(std::move(events));
}

// One cluster's events, without what the merged view changes.
Value events_from(std::string_view cluster, const Value& events) {
  std::vector<Value> kept;
  for (const Value& event : events.items()) {
    if (origin_of(event["object"]) != cluster) continue;
    kept.push_back(event.without({"object", "metadata", "annotations"})
                       .without({"object", "metadata", "resourceVersion"}));
  }
  return Value::array(std::move(kept));
}

std::string version_in(const Value& object) {
  return std::string(object["metadata"]["resourceVersion"].as_string());
}

Value watch_directly(testing::ControlPlane& plane, const std::string& version) {
  testing::HttpConnection connection({plane.port(), plane.authority_file()});
  const auto reply = connection.send(
      {.target = fmt::format("{}?watch=1&timeoutSeconds=2&resourceVersion={}", kWatched, version),
       .headers = {"Authorization: Bearer " + plane.token()}});
  return events_from("", events_in(reply ? reply->body : ""));
}

// Four events.
void churn(testing::ControlPlane& plane, std::string_view name) {
  write_to(plane, "POST", kWatched, fmt::format("metadata: {{name: {}}}", name));
  write_to(plane, "POST", kWatched, "metadata: {name: brief}");
  write_to(plane, "PATCH", fmt::format("{}/{}", kWatched, name), "data: {a: b}");
  write_to(plane, "DELETE", fmt::format("{}/brief", kWatched));
}

TEST(Outage, AMergedWatchGivesWhatDirectWatchesSeeThroughARestart) {
  const Gateway& proxy = gateway();
  const std::string path = fmt::format("/clusters/-{}", kWatched);
  const std::string start_a = version_in(home().get(kWatched));
  const std::string start_b = version_in(away().get(kWatched));
  const std::string watch = path + "?watch=1&resourceVersion=";
  const testing::Process watcher = proxy.follow(watch + proxy.ask({path}).version());
  const auto has_events = [&](std::size_t count) {
    return testing::eventually([&] { return events_in(watcher.output()).size() >= count; });
  };
  churn(home(), "before");
  churn(away(), "before");
  ASSERT_TRUE(has_events(8)) << watcher.output() << watcher.errors();

  away().stop_api_server();
  churn(home(), "during");
  ASSERT_TRUE(has_events(12));
  const Seen old = proxy.ask({path + "?resourceVersion=0"});
  EXPECT_EQ(old.names(), "a/before a/during b/before");
  EXPECT_TRUE(old.warnings.contains("out of date, since they do not answer: b")) << old.warnings;
  EXPECT_EQ(proxy.ask({path + "?resourceVersion=0", "bob"}).names(), "a/before a/during");
  const Seen consistent = proxy.ask({path});
  EXPECT_TRUE(consistent.status == 503 && consistent.says("clusters b")) << consistent.json;
  EXPECT_EQ(proxy.ask({path + "?partial=true"}).names(), "a/before a/during");
  EXPECT_EQ(proxy.ask({path + "/before", "ann", {}, "DELETE"}).status, 503);

  ASSERT_TRUE(away().start_api_server());
  churn(away(), "after");
  ASSERT_TRUE(has_events(16)) << watcher.output() << proxy.log();
  const Value merged = events_in(watcher.output());
  EXPECT_EQ(events_from("a", merged), watch_directly(home(), start_a));
  EXPECT_EQ(events_from("b", merged), watch_directly(away(), start_b));

  ASSERT_TRUE(testing::eventually([&] { return proxy.ask({path}).status == 200; }));
  const Value resumed =
      proxy.ask({watch + version_in(merged[5]["object"]) + "&timeoutSeconds=2"}).json;
  const Value rest = Value::array(std::vector(merged.items().begin() + 6, merged.items().end()));
  for (const char* cluster : {"a", "b"})
    EXPECT_EQ(events_from(cluster, resumed), events_from(cluster, rest));
  const Value listed = proxy
                           .ask({watch + "&sendInitialEvents=true&resourceVersionMatch="
                                         "NotOlderThan&allowWatchBookmarks=true&timeoutSeconds=1"})
                           .json;
  EXPECT_EQ(listed[4]["object"]["metadata"]["annotations"]["k8s.io/initial-events-end"], "true")
      << listed;
}

TEST(Outage, AStalledMemberHoldsUpNoOther) {
  const Gateway& proxy = gateway();
  add_pod(home(), "default", "unstalled");
  way_to_b().stall_all();
  const Seen seen = proxy.ask(
      {"/clusters/-/api/v1/namespaces/default/services?resourceVersion=0&timeout=8s", "eve"});
  EXPECT_EQ(seen.names(), "a/kubernetes");
  EXPECT_TRUE(seen.warnings.contains("do not answer or are loading: b")) << seen.warnings;
  EXPECT_EQ(proxy.ask({"/clusters/a/api/v1/services"}).status, 200);
  EXPECT_EQ(proxy.ask({"/clusters/-/api/v1/services?partial=true&timeout=8s", "eve"}).status, 200);
  const Seen pod = proxy.ask({"/clusters/-/api/v1/namespaces/default/pods/unstalled?timeout=8s"});
  EXPECT_EQ(origin_of(pod.json), "a") << pod.json;
  way_to_b().restore();
}

TEST(Outage, AWatchOnAnOldPermissionEndsWhenTheMemberRefusesIt) {
  testing::Relay way(away().port());
  const Gateway proxy({"--member=b=" + away().kubeconfig("admin", way.port()),
                       "--member-cache=services", "--serving-threads=1",
                       "--authorization-webhook-cache-authorized-ttl=0s"});
  const std::string path =
      "/clusters/-/api/v1/namespaces/default/services?watch=1&resourceVersion=0";
  const std::string bindings = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings";
  write_to(away(), "POST", bindings,
           "{metadata: {name: bob}, roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: "
           "[{kind: User, name: bob}]}");
  ASSERT_TRUE(testing::eventually(
      [&] { return proxy.ask({path + "&timeoutSeconds=1", "bob"}).status == 200; }));
  way.refuse();
  write_to(away(), "DELETE", bindings + "/bob");
  auto watch = std::async(std::launch::async, [&] { return proxy.ask({path, "bob"}).json; });
  ASSERT_EQ(proxy.ask({path + "&timeoutSeconds=2", "bob"}).status, 200);
  way.restore();
  const Value events = watch.get();
  EXPECT_EQ(events[events.size() - 1]["object"]["code"], 410) << events;
}

TEST(Karmada, MembersComeAndGoWithoutARestart) {
  define_kind(home(), "cluster.karmada.io", "clusters", "Cluster");
  define_kind(home(), "search.karmada.io", "resourceregistries", "ResourceRegistry");
  write_to(
      home(), "POST", "/apis/search.karmada.io/v1alpha1/resourceregistries",
      "{apiVersion: search.karmada.io/v1alpha1, kind: ResourceRegistry, metadata: {name: r}, spec: "
      "{resourceSelectors: [{apiVersion: v1, kind: Service, namespace: default}]}}");
  write_to(home(), "POST", "/api/v1/namespaces/lists/services",
           "{metadata: {name: unregistered}, spec: {clusterIP: None}}");
  join_karmada("one", home(), home().token());
  const Gateway proxy({"--members-from-karmada"});
  const std::string path = "/clusters/-/api/v1/services";
  EXPECT_EQ(proxy.ask({path}).names(), "one/kubernetes");
  testing::Process watcher = proxy.follow(path + "?watch=1");
  const auto has_origin = [&](std::string_view cluster) {
    return testing::eventually(
        [&] { return events_from(cluster, events_in(watcher.output())).size() == 1; });
  };
  ASSERT_TRUE(has_origin("one"));

  join_karmada("locked", away(), "wrong");
  join_karmada("two", away(), away().token());
  ASSERT_TRUE(has_origin("two")) << proxy.log();
  const Seen seen = proxy.ask({path});
  EXPECT_EQ(seen.names(), "one/kubernetes two/kubernetes");
  EXPECT_TRUE(seen.warnings.contains("cannot sign in to them: locked")) << seen.warnings;
  EXPECT_FALSE(proxy.log().contains(away().token()));

  write_to(home(), "DELETE", "/apis/cluster.karmada.io/v1alpha1/clusters/two");
  ASSERT_TRUE(watcher.wait());
  EXPECT_EQ(events_in(watcher.output()).items().back()["object"]["code"], 410);
  EXPECT_EQ(proxy.ask({path + "?watch=1&timeoutSeconds=5&resourceVersion=" + seen.version()})
                .json[0]["object"]["code"],
            410);
  EXPECT_EQ(proxy.ask({path}).names(), "one/kubernetes");
  // A later test's proxy would wait for this member before it is ready.
  write_to(home(), "DELETE", "/apis/cluster.karmada.io/v1alpha1/clusters/locked");
}

}  // namespace
}  // namespace keelson::proxy::fleet

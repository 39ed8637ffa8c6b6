#include <gtest/gtest.h>

#include <map>

#include "keelson/async/loop.h"
#include "keelson/base/text.h"
#include "keelson/cache/cache.h"
#include "keelson/cache/watcher.h"
#include "keelson/testing/control_plane.h"
#include "keelson/testing/relay.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

namespace keelson {
namespace {

using testing::ControlPlane;
using testing::Etcd;

// What a watch has told, as each object's version by name.
class Mirror final : public WatchSink {
 public:
  using Versions = std::map<std::string, std::string>;

  void list_began() override { listing_.clear(); }
  void listed(Object object) override { keep(listing_, std::move(object)); }
  void list_ended(std::string_view /*version*/) override {
    versions = listing_;
    is_absent = false;
    ++lists;
  }
  void changed(Event event, Object object) override {
    EXPECT_EQ(versions.contains(std::string(object.name())), event != Event::added);
    if (event == Event::deleted) {
      versions.erase(std::string(object.name()));
    } else {
      keep(versions, std::move(object));
    }
  }
  void progressed(std::string_view /*version*/) override {}
  void absent() override { is_absent = true; }
  void failed(const Error& error) override { failure = error; }
  void connected() override { failure.reset(); }

  Versions versions;
  Value latest;
  int lists = 0;
  bool is_absent = false;
  std::optional<Error> failure;

 private:
  void keep(Versions& into, Object object) {
    into[std::string(object.name())] = object.resource_version();
    latest = object.value();
  }

  Versions listing_;
};

Task<bool> loop_until(std::function<bool()> condition) {
  const Instant deadline = now() + 90s;
  while (!condition()) {
    if (now() > deadline) co_return false;
    co_await sleep_for(20ms);
  }
  co_return true;
}

Value yaml(std::string_view text) { return parse_yaml(text).value(); }

// One control plane for all the tests of one kind of etcd.
template <Etcd Kind>
class OnCluster : public ::testing::Test {
 public:
  static std::optional<Result<ControlPlane>>& started() {
    static std::optional<Result<ControlPlane>> instance;
    return instance;
  }
  static void SetUpTestSuite() {
    started().emplace(ControlPlane::start({.etcd = Kind, .users = {{.name = "nobody"}}}));
  }
  static void TearDownTestSuite() { started().reset(); }

  void SetUp() override {
    Result<ControlPlane>& outcome = started().value();
    if (!outcome && outcome.error().reason() == "EtcdUnavailable") GTEST_SKIP();
    ASSERT_TRUE(outcome) << outcome.error().message();
    plane = &*outcome;
    ns = to_lower(::testing::UnitTest::GetInstance()->current_test_info()->name());
    const Object created = Object::make(resources::namespaces(), "", ns);
    ASSERT_TRUE(plane->request("POST", "/api/v1/namespaces", created.value()).ok());
  }

  ClusterConfig config(std::string_view user = "admin", std::uint16_t relay_port = 0) const {
    return ClusterConfig::load(plane->kubeconfig(user, relay_port)).value();
  }
  Client admin() const { return Client::make(config()).value(); }
  bool until(std::function<bool()> condition) { return loop.run(loop_until(std::move(condition))); }

  std::string secrets() const { return "/api/v1/namespaces/" + ns + "/secrets"; }
  void add_secret(std::string_view name) {
    const Object secret = Object::make(resources::secrets(), ns, name).with({"data", "k"}, "dg==");
    ASSERT_TRUE(plane->request("POST", secrets(), secret.value()).ok());
  }
  bool catches_up(const Mirror& mirror) {
    Mirror::Versions truth;
    const Value list = plane->get(secrets());
    for (const Value& item : list["items"].items()) {
      truth[std::string(Object(item).name())] = Object(item).resource_version();
    }
    return until([&] { return mirror.versions == truth; });
  }
  std::int64_t secret_lists() {
    return plane->request_count(
        {R"(verb="LIST")", R"(resource="secrets")", R"(scope="namespace")"});
  }

  // Lists 7 Secrets, then follows them through a cut, a dead connection and a restart.
  void follow_through_faults(int expected_pages) {
    for (int index = 0; index < 7; ++index) add_secret(fmt::format("s{}", index));
    testing::Relay relay(plane->port());
    ClusterConfig relayed = config("admin", relay.port());
    relayed.connection.ping_after = 1s;
    relayed.connection.ping_timeout = 3s;
    const std::int64_t lists_before = secret_lists();
    Mirror mirror;
    Scope scope;
    scope.spawn(watch(Client::make(relayed).value(),
                      {.resource = resources::secrets(), .ns = ns, .metadata_only = true}, &mirror,
                      {.page_size = 3}));
    ASSERT_TRUE(until([&] { return mirror.lists == 1; }));
    EXPECT_TRUE(until([&] { return secret_lists() - lists_before == expected_pages; }));
    EXPECT_EQ(mirror.latest.without("metadata"), yaml("{apiVersion: v1, kind: Secret}"));
    EXPECT_FALSE(mirror.latest["metadata"].contains("managedFields"));
    add_secret("live");
    ASSERT_TRUE(catches_up(mirror));

    relay.cut();
    add_secret("after-cut");
    ASSERT_TRUE(catches_up(mirror));
    // This shows that the watch has opened. One that has not is tried again without a list.
    add_secret("live-again");
    ASSERT_TRUE(catches_up(mirror));
    relay.stall();
    ASSERT_TRUE(plane->request("DELETE", secrets() + "/s0").ok());
    ASSERT_TRUE(catches_up(mirror));
    EXPECT_GE(mirror.lists, 3);

    relay.refuse();
    ASSERT_TRUE(plane->request("DELETE", secrets() + "/s1").ok());
    add_secret("unseen");
    plane->stop_api_server();
    ASSERT_TRUE(plane->start_api_server());
    relay.restore();
    EXPECT_TRUE(catches_up(mirror));
  }

  Loop loop;
  ControlPlane* plane = nullptr;
  std::string ns;
};

using OldEtcd = OnCluster<Etcd::old>;
using CurrentEtcd = OnCluster<Etcd::current>;

TEST_F(OldEtcd, FallsBackToPagesAndFollowsThroughFaults) { follow_through_faults(3); }
TEST_F(CurrentEtcd, StreamsTheListAndFollowsThroughFaults) { follow_through_faults(0); }

TEST_F(CurrentEtcd, WritesWithEveryVerb) {
  const Client client = admin();
  const Resource& maps = resources::config_maps();
  const Object wanted = Object::make(maps, ns, "m").with_label("tier", "web");
  const Object first = loop.run(client.create(maps, wanted)).value();
  EXPECT_EQ(first.metadata()["managedFields"][0]["manager"], Value("keelson"));
  EXPECT_EQ(loop.run(client.create(maps, wanted)).error().reason(), "AlreadyExists");
  EXPECT_TRUE(loop.run(client.update(maps, first.with({"data", "a"}, "1"))));
  EXPECT_EQ(loop.run(client.update(maps, first)).error().reason(), "Conflict");
  EXPECT_TRUE(loop.run(client.patch(maps, first.key(), PatchType::merge, yaml("data: {b: '2'}"))));
  EXPECT_TRUE(
      loop.run(client.patch(maps, first.key(), PatchType::strategic, yaml("data: {c: '3'}"))));
  EXPECT_TRUE(loop.run(
      client.patch(maps, first.key(), PatchType::json, yaml("[{op: remove, path: /data/b}]"))));
  const std::string odd = "\x7F \xC2\x85 \xC2\x9F \xE2\x80\xA8 \xEF\xBF\xBF \xF0\x9F\x98\x80 \x01/";
  EXPECT_TRUE(loop.run(client.apply(maps, wanted.with({"data", "a"}, odd))));
  const Value stored = plane->get("/api/v1/namespaces/" + ns + "/configmaps/m");
  EXPECT_EQ(stored["data"], Value::map({{"a", odd}, {"c", "3"}}));
  EXPECT_EQ(loop.run(client.get(maps, first.key())).value().value(), stored);
  const auto listed = loop.run(
      client.list({.resource = maps, .labels = LabelSelector::parse("tier in (web)").value()}));
  EXPECT_EQ(listed.value().at(0).value(), stored);

  EXPECT_EQ(loop.run(client.remove(maps, first.key(), {.uid = "other"})).error().code(), 409);
  EXPECT_TRUE(loop.run(client.remove(maps, first.key(), {.uid = std::string(first.uid())})));
  EXPECT_EQ(loop.run(client.get(maps, first.key())).error().reason(), "NotFound");
  const Value condition = yaml("status: {conditions: [{type: Tested, status: 'True'}]}");
  const auto patched = loop.run(client.patch(resources::namespaces(), Key("", ns), PatchType::merge,
                                             condition, {.subresource = "status"}));
  EXPECT_EQ(patched.value().at({"status", "conditions"}).size(), 1U);
  EXPECT_TRUE(loop.run(client.remove(resources::namespaces(), Key("", ns))));
  EXPECT_TRUE(until([&] {
    const Object probe = Object::make(maps, ns, "").with({"metadata", "generateName"}, "p");
    return plane->request("POST", "/api/v1/namespaces/" + ns + "/configmaps", probe.value())
               .status == 403;
  }));
  EXPECT_EQ(loop.run(client.create(maps, wanted)).error().reason(), "NamespaceTerminating");
}

TEST_F(CurrentEtcd, HidesTheValuesThatTheServerQuotes) {
  const std::string value = encode_base64("hunter2 hunter2");
  const Object secret = Object::make(resources::secrets(), ns, "s").with({"data", "k"}, value);
  ASSERT_TRUE(plane->request("POST", secrets(), secret.value()).ok());
  const Value patch = yaml("data: {other: 'not base64!'}");
  ASSERT_TRUE(to_json(plane->request("PATCH", secrets() + "/s", patch).body).contains(value));
  const Error error =
      loop.run(admin().patch(resources::secrets(), secret.key(), PatchType::merge, patch)).error();
  EXPECT_EQ(error.message(), "the object is invalid: patch: Invalid value");
}

TEST_F(CurrentEtcd, SignsInEveryWay) {
  const testing::KeyPair pair = plane->authority().issue({.name = "certified"});
  plane->folder().write("own/crt", pair.certificate);
  plane->folder().write("own/key", pair.key);
  plane->folder().write("own/token", plane->token("nobody") + "\n");
  const Value credential = Value::map(
      {{"apiVersion", "client.authentication.k8s.io/v1"},
       {"kind", "ExecCredential"},
       {"status",
        Value::map({{"clientCertificateData", pair.certificate}, {"clientKeyData", pair.key}})}});
  plane->folder().write("own/login", "#!/bin/sh\ncat <<'END'\n" + to_json(credential) + "\nEND\n",
                        0700);
  const std::vector<std::pair<std::string, std::string>> users = {
      {"tokenFile: token", "nobody"},
      {"client-certificate: crt, client-key: key", "certified"},
      {"exec: {command: ./login, apiVersion: client.authentication.k8s.io/v1, interactiveMode: "
       "Never}",
       "certified"},
      {"as: ann, as-groups: [g], as-user-extra: {a/b: [v]}, token: " + plane->token(), "ann"}};
  for (const auto& [user, name] : users) {
    const std::string path = plane->folder().write(
        "own/config", fmt::format(R"(current-context: x
contexts: [{{name: x, context: {{cluster: c, user: u}}}}]
clusters: [{{name: c, cluster: {{server: "{}", certificate-authority: "{}"}}}}]
users: [{{name: u, user: {{{}}}}}])",
                                  plane->url(), plane->authority_file(), user));
    const Client client = Client::make(ClusterConfig::load(path).value()).value();
    const Result<Value> review =
        loop.run(client.call({.method = "POST",
                              .target = "/apis/authentication.k8s.io/v1/selfsubjectreviews",
                              .body = "{}"}));
    ASSERT_TRUE(review) << review.error().message();
    const Value& seen = review->at({"status", "userInfo"});
    EXPECT_EQ(seen["username"], Value(name));
    const std::string by_kubectl =
        plane->kubectl({"--kubeconfig", path, "auth", "whoami", "-o", "json"}).value();
    EXPECT_EQ(seen, parse_json(by_kubectl).value().at({"status", "userInfo"}));
  }
}

TEST_F(CurrentEtcd, ReportsAWatchThatIsForbidden) {
  Mirror mirror;
  Scope scope;
  scope.spawn(
      watch(Client::make(config("nobody")).value(), {.resource = resources::pods()}, &mirror));
  ASSERT_TRUE(until([&] { return mirror.failure.has_value(); }));
  EXPECT_TRUE(mirror.failure.value().message().contains(R"(User "nobody" cannot list)"));
  EXPECT_EQ(mirror.lists, 0);
}

TEST_F(CurrentEtcd, ListsAResourceThatHasNoVersions) {
  const Client client = admin();
  const Cache cache(client, {.query = {loop.run(client.find_resource("cs")).value()}});
  ASSERT_TRUE(until([&] { return cache.is_current(); }));
  EXPECT_TRUE(cache.snapshot().objects().find(Key("", "etcd-0")) != nullptr);
  EXPECT_EQ(cache.broken_for(), 0s);
}

TEST_F(CurrentEtcd, FindsAndFollowsAResourceThatComesAndGoes) {
  const Client client = admin();
  const Resource widgets{"example.com", "v1", "widgets", "Widget"};
  for (const char* name : {"deploy", "Deployment", "deployments.apps", "deployments.v1.apps"}) {
    EXPECT_EQ(loop.run(client.find_resource(name)).value(),
              (Resource{"apps", "v1", "deployments", "Deployment"}));
  }
  EXPECT_EQ(loop.run(client.find_kind("v1", "Node")).value(), resources::nodes());
  EXPECT_EQ(loop.run(client.find_resource("widgets")).error().reason(), "NotFound");
  Mirror mirror;
  Scope scope;
  scope.spawn(watch(client, {.resource = widgets}, &mirror));
  ASSERT_TRUE(until([&] { return mirror.is_absent; }));

  const Object definition(yaml(R"(
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}])"));
  ASSERT_TRUE(loop.run(client.create(resources::custom_resource_definitions(), definition)));
  ASSERT_TRUE(until([&] { return mirror.lists == 1; }));
  ASSERT_TRUE(loop.run(client.create(widgets, Object::make(widgets, ns, "w"))));
  EXPECT_TRUE(until([&] { return mirror.versions.contains("w"); }));
  EXPECT_EQ(loop.run(client.find_resource("widgets")).value(), widgets);

  // A new default changes how the object reads, and not its version. The other object's edits keep
  // the watch's version so recent that the server would let it resume.
  const Cache cache(client, {.query = {widgets}});
  ASSERT_TRUE(loop.run(client.create(widgets, Object::make(widgets, ns, "busy"))));
  ASSERT_TRUE(until([&] { return cache.snapshot().objects().size() == 2; }));
  ASSERT_TRUE(loop.run(client.patch(resources::custom_resource_definitions(), definition.key(),
                                    PatchType::json, yaml(R"([{
        op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties,
        value: {mode: {type: string, default: safe}}}])"))));
  int edits = 0;
  EXPECT_TRUE(until([&] {
    plane->request("PATCH", "/apis/example.com/v1/namespaces/" + ns + "/widgets/busy",
                   Value().with({"metadata", "labels", "edit"}, std::to_string(++edits)));
    const Snapshot snapshot = cache.snapshot();
    return (*snapshot.get(Key(ns, "w")))["mode"] == "safe";
  }));
  EXPECT_EQ(cache.restores(), 0U);

  ASSERT_TRUE(loop.run(client.remove(resources::custom_resource_definitions(), definition.key())));
  EXPECT_TRUE(until([&] { return mirror.is_absent; }));
}

}  // namespace
}  // namespace keelson

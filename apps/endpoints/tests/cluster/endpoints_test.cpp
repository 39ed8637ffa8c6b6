#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>
#include <optional>

#include "keelson/base/text.h"
#include "keelson/testing/wait.h"

#include "apps/endpoints/tests/cluster/history.h"

namespace keelson::endpoints::test {
namespace {

using testing::eventually;

constexpr int kRounds = 20;
constexpr int kEventsPerRound = 15;
constexpr int kCrowdedPods = 52;

// Another history for each --gtest_random_seed, and always the same without one.
unsigned history_seed() { return static_cast<unsigned>(GTEST_FLAG_GET(random_seed)); }

std::string missing_from(const std::set<std::string>& these, const std::set<std::string>& others) {
  std::vector<std::string> missing;
  std::ranges::set_difference(others, these, std::back_inserter(missing));
  return join(missing, "\n");
}

// keelson runs on one cluster and kube-controller-manager on the other.
class EndpointsCluster : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { ours_.emplace(); }
  static void TearDownTestSuite() { ours_.reset(); }

  static Cluster& ours() { return ours_.value(); }
  static bool has_fact(std::string_view start, std::string_view part) {
    return std::ranges::any_of(ours().facts(), [&](const std::string& fact) {
      return fact.starts_with(start) && fact.contains(part);
    });
  }

 private:
  static inline std::optional<Cluster> ours_;
};

// kube-controller-manager overlooks some changes, such as a Node's zone, and retries others after
// minutes. This makes it look again at the Services that `text` names. keelson gets no such help.
void nudge(Cluster& theirs, std::string_view text) {
  for (const Object& service : theirs.list("services")) {
    if (!text.contains(fmt::format(" {} ", service.name()))) continue;
    const Object touched = Object(Value()).with_annotation("nudged", service.resource_version());
    theirs.perform({{"PATCH", path_of("services", service.name()), touched.value()}});
  }
}

// Empty when there are none.
std::string differences(Cluster& ours, Cluster& theirs) {
  const auto our_facts = ours.facts();
  const auto their_facts = theirs.facts();
  if (our_facts == their_facts) return {};
  return fmt::format("only keelson:\n{}\nonly kube-controller-manager:\n{}\n",
                     missing_from(their_facts, our_facts), missing_from(our_facts, their_facts));
}

::testing::AssertionResult come_to_agree(Cluster& ours, Cluster& theirs) {
  std::string last;
  // A nudge makes it repack slices without ports, so it is given ever more time to finish.
  for (Duration timeout = 100ms; timeout < 1min; timeout *= 2) {
    if (eventually([&] { return (last = differences(ours, theirs)).empty(); }, timeout)) {
      return ::testing::AssertionSuccess();
    }
    nudge(theirs, last);
  }
  return ::testing::AssertionFailure() << last;
}

// Deletes the slices of earlier Services, as the garbage collector would.
void collect_garbage(Cluster& cluster) {
  for (const Object& slice : cluster.list("endpointslices")) {
    const Value& owner = slice.metadata()["ownerReferences"][0];
    if (owner["kind"] != "Service") continue;
    if (cluster.get("services", owner["name"].as_string())["metadata"]["uid"] != owner["uid"]) {
      cluster.attempt({{"DELETE", path_of("endpointslices", slice.name())}});
    }
  }
}

void add_to(Steps& steps, const Object& object) {
  std::ranges::copy(creation_of(object), std::back_inserter(steps));
}

Object service_for(std::string_view app, std::string_view patch = "{}") {
  return service(patch)
      .with({"metadata", "name"}, app)
      .with({"spec", "selector", "app"}, app)
      .without({"spec", "clusterIP"});
}

// Zones with 1, 2 and 4 sevenths of the CPU, and 14 Pods in the smallest.
Steps zoned_service() {
  Steps steps = {{"DELETE", path_of("nodes")}};
  for (const std::string_view cpu : {"1", "2", "4"}) {
    add_to(steps, node(fmt::format("c{}", cpu)).with({"status", "allocatable", "cpu"}, cpu));
  }
  for (int number = 100; number < 114; ++number) {
    add_to(steps, pod(number, "{spec: {nodeName: c1}}").with_label("app", "zoned"));
  }
  return steps;
}

// A Pod counts once in each subset, so 52 Pods that each lack one of 21 ports, or none, are more
// than 1000 addresses.
Steps crowded_service() {
  Steps steps;
  std::vector<Value> offered;
  std::vector<Value> served;
  for (int port = 1; port <= 21; ++port) {
    offered.push_back(yaml(fmt::format("{{name: p{0}, port: {0}, targetPort: p{0}}}", port)));
    served.push_back(yaml(fmt::format("{{name: p{0}, containerPort: {0}}}", port)));
  }
  for (int number = 0; number < kCrowdedPods; ++number) {
    std::vector<Value> ports = served;
    if (number < 21) ports.erase(ports.begin() + number);
    const Object base = pod(200 + number, "{spec: {nodeName: c1}}").with_label("app", "crowded");
    const Value container = base["spec"]["containers"][0].with("ports", Value::array(ports));
    add_to(steps, base.with({"spec", "containers"}, Value::array({container})));
  }
  add_to(steps, service_for("crowded").with({"spec", "ports"}, Value::array(offered)));
  return steps;
}

// How the cluster differs from the `agreed` facts plus crowded_service(). Empty when it does not.
std::string unfinished_work(Cluster& cluster, const std::set<std::string>& agreed) {
  std::set<std::string> others;
  int crowded_pods = 0;
  bool is_truncated = false;
  for (const std::string& fact : cluster.facts()) {
    if (fact.starts_with("slice crowded ")) {
      ++crowded_pods;
    } else if (fact.starts_with("endpoints crowded ")) {
      is_truncated = fact.contains("endpoints.kubernetes.io/over-capacity");
    } else if (!fact.starts_with("subset crowded ")) {
      others.insert(fact);
    }
  }
  if (crowded_pods != kCrowdedPods) return fmt::format("crowded has {} Pods", crowded_pods);
  if (!is_truncated) return "crowded is not over capacity";
  if (others == agreed) return {};
  return fmt::format("missing:\n{}\nunexpected:\n{}\n", missing_from(others, agreed),
                     missing_from(agreed, others));
}

// kube-controller-manager may never stop writing. At each sync it repacks the slices that have
// endpoints but no ports, because it wants an empty list of ports and reads back null. When its
// watch shows such a write before the reply does, it takes it for someone else's, and syncs again
// a second later. In the middle of a sync, an endpoint can be in two slices or in none.
//
// So this pauses it, and kills it only if what it has left is complete.
::testing::AssertionResult stop_between_syncs(testing::Process& controller_manager, Cluster& theirs,
                                              const std::set<std::string>& agreed) {
  std::string unfinished;
  const auto is_complete = [&] { return (unfinished = unfinished_work(theirs, agreed)).empty(); };
  const bool is_paused = eventually([&] {
    if (!is_complete()) return false;
    controller_manager.signal(SIGSTOP);
    // A write that it has already sent may still arrive.
    const auto versions = theirs.versions();
    if (is_complete() && testing::consistently([&] { return theirs.versions() == versions; })) {
      return true;
    }
    controller_manager.signal(SIGCONT);
    return false;
  });
  if (!is_paused) return ::testing::AssertionFailure() << unfinished;
  return ::testing::AssertionResult(controller_manager.stop(SIGKILL).has_value());
}

void expect_takeover_without_writes(Cluster& cluster) {
  const auto versions = cluster.versions();
  EXPECT_EQ(cluster.run_keelson_once({"--dry-run"}), "");
  cluster.run_keelson_once();
  EXPECT_EQ(cluster.versions(), versions);

  cluster.perform({{"PATCH", path_of("pods", "p100") + "/status", yaml(kUnready)}});
  EXPECT_TRUE(cluster.run_keelson_once({"--dry-run"}).contains("shop/zoned"));
  EXPECT_EQ(cluster.versions(), versions);
  cluster.run_keelson_once({"--controllers=*,-endpoints-controller"});
  const auto later = cluster.versions();
  EXPECT_NE(later, versions);
  EXPECT_EQ(later.at(path_of("endpoints", "zoned")), versions.at(path_of("endpoints", "zoned")));
}

TEST_F(EndpointsCluster, AgreesWithTheControllerManagerAndTakesOverFromIt) {
  Cluster theirs;
  testing::Process controller_manager = theirs.start_controller_manager();
  testing::Process keelson = ours().start_keelson();
  const auto on_both = [&](const Steps& steps) {
    EXPECT_EQ(ours().attempt(steps), theirs.attempt(steps));
  };

  History history(history_seed());
  std::string seen;
  on_both(history.beginning());
  for (int round = 0; round < kRounds; ++round) {
    for (int event = 0; event < kEventsPerRound; ++event) on_both(history.next());
    ASSERT_TRUE(come_to_agree(ours(), theirs)) << "round " << round << keelson.last_errors();
    for (const std::string& fact : ours().facts()) seen += fact;
  }
  for (const std::string_view feature :
       {"IPv6", "notReadyAddresses", R"("terminating":true)", "forNodes", "allotted", "headless",
        "hostname", "appProtocol", "placeholder", "endpointslicemirroring"}) {
    EXPECT_TRUE(history_seed() != 0 || seen.contains(feature)) << "never showed " << feature;
  }

  collect_garbage(theirs);
  on_both(zoned_service());
  on_both(creation_of(service_for("zoned")));
  ASSERT_TRUE(eventually([] { return has_fact("slice zoned", R"("name":"p113")"); }));
  ASSERT_TRUE(come_to_agree(ours(), theirs));
  on_both({{"PATCH", path_of("services", "zoned"),
            yaml("{metadata: {annotations: {service.kubernetes.io/topology-mode: Auto}}}")}});
  EXPECT_TRUE(eventually([] { return has_fact("zoned serves", R"("zc4"}]} x8)"); }));
  ASSERT_TRUE(come_to_agree(ours(), theirs));

  const auto agreed = ours().facts();
  theirs.perform(crowded_service());
  ASSERT_TRUE(stop_between_syncs(controller_manager, theirs, agreed));
  expect_takeover_without_writes(theirs);
}

TEST_F(EndpointsCluster, SweepsItsOwnOrphansButNotEndpointsThatPrecedeTheirService) {
  const Object early = manual_endpoints("{subsets: [{addresses: [{ip: 10.5.0.1}]}]}");
  ours().perform(creation_of(early.with({"metadata", "name"}, "early")));
  const Object generated =
      early.with_label("endpoints.kubernetes.io/managed-by", "endpoint-controller");
  ours().perform(creation_of(generated.with({"metadata", "name"}, "orphan")));
  const testing::Process keelson =
      ours().start_keelson({"--leader-elect", "--leader-elect-resource-namespace=kube-system"});
  ASSERT_TRUE(eventually([] { return ours().get("endpoints", "orphan").is_null(); }))
      << keelson.last_errors();

  // Creation times are in whole seconds, so this one must come a second after the start.
  ASSERT_TRUE(testing::consistently([] { return !ours().get("endpoints", "early").is_null(); }));
  ours().perform(creation_of(generated.with({"metadata", "name"}, "restored")));
  ours().perform(creation_of(service_for("early").without({"spec", "selector"})));
  EXPECT_TRUE(eventually([] { return has_fact("slice early", "10.5.0.1"); }));
  ours().perform(
      {{"PATCH", path_of("services", "early"), yaml("{spec: {selector: {app: none}}}")}});
  EXPECT_TRUE(eventually([] {
    return has_fact("slice early", "placeholder") && !has_fact("slice early", "mirroring");
  }));
  EXPECT_TRUE(has_fact("subset restored", "10.5.0.1"));
  EXPECT_FALSE(keelson.errors().contains("BuiltInControllerRunning"));
}

TEST_F(EndpointsCluster, SkipsAnAddressThatWouldFailTheWholeService) {
  Steps steps = creation_of(node("a"));
  add_to(steps, pod(150, "{status: {podIPs: [{ip: 127.0.0.1}]}}").with_label("app", "flawed"));
  add_to(steps, pod(151).with_label("app", "flawed"));
  add_to(steps, service_for("flawed"));
  ours().perform(steps);
  ours().run_keelson_once();
  EXPECT_TRUE(has_fact("subset flawed", "10.1.0.151"));
  EXPECT_TRUE(has_fact("slice flawed", "10.1.0.151"));
  EXPECT_TRUE(std::ranges::any_of(ours().list("events"), [](const Object& event) {
    return event["reason"].as_string() == "InvalidIPAddress" &&
           event["message"].as_string().contains("p150");
  }));
}

TEST_F(EndpointsCluster, WarnsWhenTheBuiltInControllersWriteToo) {
  const testing::Process keelson = ours().start_keelson();
  const testing::Process built_in = ours().start_controller_manager();
  // Either program may be the first to write for a Service, so there are many.
  int made = 0;
  const auto has_warned = [&] { return keelson.errors().contains("BuiltInControllerRunning"); };
  while (made < 200 && testing::consistently([&] { return !has_warned(); }, 300ms))
    ours().perform(creation_of(service_for(fmt::format("contested-{}", ++made))));
  EXPECT_TRUE(has_warned()) << keelson.last_errors();
}

}  // namespace
}  // namespace keelson::endpoints::test

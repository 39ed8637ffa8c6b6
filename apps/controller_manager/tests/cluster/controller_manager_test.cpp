// keelson and kube-controller-manager take turns on one control plane, each in a namespace of its
// own and under the stock roles. The control plane's own controller manager only counts quotas.

#include <gtest/gtest.h>

#include <algorithm>
#include <regex>
#include <set>

#include "keelson/base/text.h"
#include "keelson/testing/control_plane.h"
#include "keelson/testing/wait.h"

#include "apps/controller_manager/tests/cluster/cluster.h"

namespace keelson::controller_manager::test {
namespace {

using testing::eventually;

// Without what differs from run to run: generated names, and the mark of a merged Event.
std::string generalized(std::string_view message) {
  static const std::regex kGenerated("web-[a-z0-9]{5}");
  constexpr std::string_view kCombined = "(combined from similar events): ";
  if (message.starts_with(kCombined)) message.remove_prefix(kCombined.size());
  return std::regex_replace(std::string(message), kGenerated, "web-*");
}

class ControllerManager : public ::testing::Test {
 protected:
  static testing::ControlPlane& plane() { return *shared_plane(); }
  static void SetUpTestSuite() {
    shared_plane() = required(testing::ControlPlane::start(
        {.api_server_flags = {"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"},
         .users = {{.name = kManagerUser}},
         .controllers = {"resourcequota"}}));
  }
  static void TearDownTestSuite() { shared_plane().reset(); }

  static testing::Process start(std::vector<std::string> command) {
    command.insert(command.end(), {"--kubeconfig=" + plane().kubeconfig(kManagerUser),
                                   "--use-service-account-credentials", "--leader-elect=false",
                                   "--secure-port=0"});
    return required(testing::Process::start({.command = std::move(command)}));
  }
  static testing::Process start_keelson() {
    return start({KEELSON_BINARY, "controller-manager",
                  "--controllers=replicaset,endpoint,endpointslice,endpointslicemirroring"});
  }
  static testing::Process start_original() {
    return start(
        {required(testing::find_program("kube-controller-manager")), "--controllers=replicaset"});
  }

  // Plays the same history for the original and then for keelson, which must leave the same facts.
  void compare(std::string_view name, std::vector<Value> (*play)(ControllerManager&)) {
    const auto facts_with = [&](std::string_view program, testing::Process process) {
      SCOPED_TRACE(program);
      open_namespace(fmt::format("{}-{}", name, program));
      const Value facts = Value::array(play(*this));
      if (HasFailure()) ADD_FAILURE() << process.last_errors();
      return facts;
    };
    const Value expected = facts_with("original", start_original());
    EXPECT_EQ(facts_with("keelson", start_keelson()), expected);
  }

 public:
  void open_namespace(std::string name) {
    ns_ = std::move(name);
    const Object ns = Object::make(resources::namespaces(), "", ns_);
    ASSERT_TRUE(plane().request("POST", "/api/v1/namespaces", ns.value()).ok());
  }

  // As in "pods", "pods/p1" or "pods/p1/status".
  std::string path(std::string_view rest) const {
    std::string_view api = rest.starts_with("replicasets") ? "apis/apps/v1" : "api/v1";
    if (rest.starts_with("endpointslices")) api = "apis/discovery.k8s.io/v1";
    return fmt::format("/{}/namespaces/{}/{}", api, ns_, rest);
  }
  Value get(std::string_view rest) const { return plane().get(path(rest)); }
  void send(std::string_view method, std::string_view rest, const Value& body) const {
    const testing::ApiReply reply = plane().request(method, path(rest), body);
    EXPECT_TRUE(reply.ok()) << reply.body;
  }
  void create(std::string_view plural, const Object& object) const {
    send("POST", plural,
         object.without({"metadata", "namespace"}).without({"metadata", "uid"}).value());
  }
  void patch(std::string_view rest, std::string_view text) const {
    send("PATCH", rest, yaml(text));
  }

  // The status of the ReplicaSet, once it has these fields. A null stands for a missing one.
  Value status_with(std::string_view fields) const {
    const Value wanted = yaml(fields);
    Value status;
    EXPECT_TRUE(eventually([&] {
      status = get("replicasets/web")["status"];
      return std::ranges::all_of(wanted.members(), [&](const Member& field) {
        return status[field.name()] == field.value;
      });
    })) << fields
        << " is not in " << status;
    return status;
  }

  // The distinct Events about the ReplicaSet, once there are so many.
  Value events(std::size_t count) const {
    std::set<std::string> seen;
    EXPECT_TRUE(eventually([&] {
      const Value list = get("events?fieldSelector=involvedObject.kind=ReplicaSet");
      for (const Value& event : list["items"].items()) {
        seen.insert(fmt::format("{} {} {}: {}", event["source"]["component"].as_string(),
                                event["type"].as_string(), event["reason"].as_string(),
                                generalized(event["message"].as_string())));
      }
      return seen.size() >= count;
    }));
    return Value::array(std::vector<Value>(seen.begin(), seen.end()));
  }

  // The Pods that are not being deleted, each with the kind of its owner.
  std::string pods() const {
    std::vector<std::string> found;
    const Value list = get("pods");
    for (const Value& item : list["items"].items()) {
      const Object pod(item);
      if (pod.is_deleting()) continue;
      found.push_back(fmt::format("{}:{}", generalized(pod.name()),
                                  pod.metadata()["ownerReferences"][0]["kind"].as_string()));
    }
    return join(found, " ");
  }
  void await_pods(std::string_view expected) const {
    EXPECT_TRUE(eventually([&] { return pods() == expected; })) << pods() << " is not " << expected;
  }

  static std::int64_t refused_creates() {
    return plane().request_count({R"(verb="POST")", R"(resource="pods")", R"(code="403")"});
  }

 private:
  static std::optional<testing::ControlPlane>& shared_plane() {
    static std::optional<testing::ControlPlane> plane;
    return plane;
  }

  std::string ns_;
};

// The open watches of Pods, which include the quota controller's and the API server's own.
std::int64_t pod_watches(testing::ControlPlane& plane) {
  const Value metrics = plane.get("/metrics");
  std::int64_t count = 0;
  for (const std::string_view line : split(metrics.as_string(), '\n')) {
    if (line.starts_with("apiserver_longrunning_requests{") &&
        line.contains(R"(resource="pods")") && line.contains(R"(verb="WATCH")")) {
      count += parse_integer(line.substr(line.rfind(' ') + 1)).value();
    }
  }
  return count;
}

// It comes first, while no other test's process has a watch that is still closing.
TEST_F(ControllerManager, ServesReplicaSetsAndEndpointsFromOneWatchOfPods) {
  open_namespace("shared");
  // A quota's status shows that its controller's watch is open.
  create("resourcequotas", Object(yaml("{metadata: {name: pods}, spec: {hard: {pods: 9}}}")));
  ASSERT_TRUE(eventually([&] { return get("resourcequotas/pods")["status"].contains("used"); }));
  const std::int64_t others = pod_watches(plane());

  testing::Process keelson = start_keelson();
  ASSERT_TRUE(plane().request("POST", "/api/v1/nodes", yaml("{metadata: {name: a}}")).ok());
  create("services", endpoints::test::service("{spec: {clusterIP: null}}"));
  create("replicasets", replica_set("{spec: {replicas: 1, template: {spec: {nodeName: a}}}}"));
  status_with("{replicas: 1}");
  // Both exist by now, so that the address reaches them by an update.
  ASSERT_TRUE(eventually([&] {
    return !get("endpoints/web").is_null() && get("endpointslices")["items"].size() == 1;
  })) << keelson.last_errors();

  const Object pod(get("pods")["items"][0]);
  patch(fmt::format("pods/{}/status", pod.name()), R"({status: {phase: Running, podIP: 10.1.0.1,
      conditions: [{type: Ready, status: "True"}]}})");
  status_with("{readyReplicas: 1, availableReplicas: 1}");
  EXPECT_TRUE(eventually([&] {
    return get("endpoints/web")["subsets"][0]["addresses"][0]["ip"] == "10.1.0.1" &&
           get("endpointslices")["items"][0]["endpoints"][0]["addresses"][0] == "10.1.0.1";
  })) << keelson.last_errors();
  EXPECT_EQ(pod_watches(plane()), others + 1);

  // The third controller creates, updates and deletes under its role too.
  create("services", endpoints::test::service(
                         "{metadata: {name: db}, spec: {selector: null, clusterIP: None}}"));
  create("endpoints", endpoints::test::manual_endpoints(
                          "{metadata: {name: db}, subsets: [{addresses: [{ip: 10.2.0.1}]}]}"));
  const auto mirrors = [&](const Value& address) {
    return eventually([&] {
      const Value slices = get("endpointslices?labelSelector=kubernetes.io/service-name=db");
      return slices["items"][0]["endpoints"][0]["addresses"][0] == address;
    });
  };
  EXPECT_TRUE(mirrors("10.2.0.1"));
  patch("endpoints/db", "{subsets: [{addresses: [{ip: 10.2.0.2}]}]}");
  EXPECT_TRUE(mirrors("10.2.0.2"));
  patch("endpoints/db", "{subsets: null}");
  EXPECT_TRUE(mirrors({}));
  EXPECT_FALSE(keelson.errors().contains("forbidden")) << keelson.errors();
}

std::vector<Value> play_quota(ControllerManager& test) {
  test.create("resourcequotas", Object(yaml("{metadata: {name: pods}, spec: {hard: {pods: 3}}}")));
  EXPECT_TRUE(
      eventually([&] { return test.get("resourcequotas/pods")["status"].contains("used"); }));
  const std::int64_t refused_before = ControllerManager::refused_creates();
  test.create("replicasets", replica_set("{spec: {replicas: 5}}"));
  Value status;
  EXPECT_TRUE(eventually([&] {
    status = test.get("replicasets/web")["status"];
    return status["replicas"] == 3 && status["conditions"][0]["type"] == "ReplicaFailure";
  })) << status;
  const Value& condition = status["conditions"][0];
  EXPECT_TRUE(parse_timestamp(condition["lastTransitionTime"].as_string()));
  std::vector<Value> facts = {status.without("conditions"),
                              condition.without("lastTransitionTime")
                                  .with("message", generalized(condition["message"].as_string())),
                              test.events(2)};

  // Without a slow start, each try would now be refused 297 times.
  test.patch("replicasets/web", "{spec: {replicas: 300}}");
  facts.push_back(test.status_with("{observedGeneration: 2}").without("conditions"));
  test.patch("replicasets/web", "{spec: {replicas: 5}}");
  test.status_with("{observedGeneration: 3}");
  test.patch("resourcequotas/pods", "{spec: {hard: {pods: 5}}}");
  facts.push_back(test.status_with("{replicas: 5, conditions: null}"));
  EXPECT_LT(ControllerManager::refused_creates() - refused_before, 40);
  return facts;
}

TEST_F(ControllerManager, ReportsAQuotaAsTheOriginalDoesAndRecovers) {
  compare("quota", play_quota);
}

std::vector<Value> play_ownership(ControllerManager& test) {
  for (int number = 1; number <= 4; ++number) test.create("pods", endpoints::test::pod(number));
  test.patch("pods/p4", R"({metadata: {ownerReferences: [
      {apiVersion: v1, kind: Other, name: other, uid: other, controller: true}]}})");
  test.patch("pods/p1",
             R"({metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: "1"}}})");
  test.patch("pods/p2/status", R"({status: {phase: Running, conditions: [
      {type: Ready, status: "True", lastTransitionTime: "2025-01-01T00:00:00Z"}]}})");
  // Once this one has adopted and deleted p9, the program's cache shows all of the above.
  test.create("replicasets", replica_set(R"({metadata: {name: probe}, spec: {replicas: 0,
      selector: {matchLabels: {app: probe}}, template: {metadata: {labels: {app: probe}}}}})"));
  test.create("pods", endpoints::test::pod(9, "{metadata: {labels: {app: probe}}}"));
  test.await_pods("p1: p2: p3: p4:Other");

  test.create("replicasets", replica_set("{spec: {replicas: 4, minReadySeconds: 10}}"));
  test.await_pods("p1:ReplicaSet p2:ReplicaSet p3:ReplicaSet p4:Other web-*:ReplicaSet");
  std::vector<Value> facts = {test.status_with("{replicas: 4}"),
                              test.get("pods/p1")["metadata"]["ownerReferences"][0].without("uid")};

  test.patch("pods/p3", "{metadata: {labels: {app: debug}}}");
  test.await_pods("p1:ReplicaSet p2:ReplicaSet p3: p4:Other web-*:ReplicaSet web-*:ReplicaSet");
  facts.push_back(test.status_with("{replicas: 4, fullyLabeledReplicas: 2}"));

  test.patch("replicasets/web", "{spec: {replicas: 2}}");
  test.await_pods("p1:ReplicaSet p2:ReplicaSet p3: p4:Other");
  test.patch("replicasets/web", "{spec: {replicas: 1}}");
  test.await_pods("p2:ReplicaSet p3: p4:Other");
  facts.push_back(test.status_with("{replicas: 1, observedGeneration: 3}"));
  facts.push_back(test.events(4));
  return facts;
}

TEST_F(ControllerManager, AdoptsReleasesAndScalesDownAsTheOriginalDoes) {
  compare("owners", play_ownership);
}

}  // namespace
}  // namespace keelson::controller_manager::test

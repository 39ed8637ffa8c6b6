// keelson and kube-controller-manager take turns on one control plane, each in a namespace of its
// own and under the stock roles. The control plane's own controller manager only counts quotas.

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <regex>
#include <set>

#include "keelson/base/text.h"
#include "keelson/testing/control_plane.h"
#include "keelson/testing/http.h"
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

TEST_F(ControllerManager, CollectsThroughAChangingAndBrokenDiscovery) {
  open_namespace("discovery");
  testing::Process keelson =
      start({KEELSON_BINARY, "controller-manager", "--controllers=garbagecollector,namespace"});
  const auto explains = [&](std::string object, std::string_view text) {
    const testing::Outcome outcome = required(testing::run(
        {.command = {KEELSON_BINARY, "controller-manager", "explain", "-n", "discovery",
                     std::move(object), "--kubeconfig=" + plane().kubeconfig(kManagerUser)}}));
    EXPECT_TRUE(outcome.output.contains(text)) << outcome.output << outcome.errors;
  };
  const auto create_dependent = [&](std::string_view name, const Value& owner) {
    create("configmaps",
           Object::make(resources::config_maps(), "", name).controlled_by(Object(owner)));
  };
  const std::string services = "/apis/apiregistration.k8s.io/v1/apiservices";
  const std::string crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
  // The Service does not exist, so nothing is dialled.
  ASSERT_TRUE(plane()
                  .request("POST", services, yaml(R"({metadata: {name: v1.down.example.com},
      spec: {group: down.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1,
             service: {namespace: default, name: down}}})"))
                  .ok());
  ASSERT_TRUE(eventually([&] { return keelson.errors().contains("down.example.com/v1"); }));

  const Value widget = yaml("{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}");
  create_dependent("early", widget.with({"metadata", "uid"}, "none"));
  explains("configmap/early", R"(waits for "example.com/v1" to serve)");
  ASSERT_TRUE(plane()
                  .request("POST", crds, yaml(R"({metadata: {name: widgets.example.com},
      spec: {group: example.com, scope: Namespaced, names: {plural: widgets, kind: Widget},
             versions: [{name: v1, served: true, storage: true,
                         schema: {openAPIV3Schema: {type: object}}}]}})"))
                  .ok());
  EXPECT_TRUE(eventually([&] { return get("configmaps/early").is_null(); }));

  const std::string widgets = "/apis/example.com/v1/namespaces/discovery/widgets";
  const auto create_widget = [&](std::string_view name, const Value& finalizers = {}) {
    const Value metadata = Value::map({{"name", name}, {"finalizers", finalizers}});
    const Value made = plane().request("POST", widgets, widget.with("metadata", metadata)).body;
    create_dependent(name, made);
    return made;
  };
  create_widget("held", Value::array({"example.com/hold"}));
  create_dependent("prompt", create_widget("ending"));
  create_widget("orphaning");
  ASSERT_TRUE(plane().request("DELETE", widgets + "/orphaning?propagationPolicy=Orphan").ok());
  EXPECT_TRUE(eventually([&] { return plane().get(widgets + "/orphaning").is_null(); }));

  // An owner of an unknown kind puts off the collection of "ending" until the CRD has gone.
  const auto owned_by = [](std::vector<Value> owners) {
    return Value().with({"metadata", "ownerReferences"}, Value::array(std::move(owners)));
  };
  const Value ending = get("configmaps/ending")["metadata"]["ownerReferences"][0];
  send("PATCH", "configmaps/ending",
       owned_by({ending, yaml("{apiVersion: v1, kind: Unknown, name: a, uid: a}")}));
  const std::string roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
  const Value role = owned_by({ending}).with({"metadata", "name"}, "of-a-widget");
  ASSERT_TRUE(plane().request("POST", roles, role).ok());
  const std::string crd = crds + "/widgets.example.com";
  ASSERT_TRUE(plane().request("DELETE", crd).ok());
  EXPECT_TRUE(eventually([&] { return get("configmaps/prompt").is_null(); }));
  // The Widget "held" stays in etcd, and would return with its CRD.
  ASSERT_TRUE(plane().request("PATCH", crd, yaml("{metadata: {finalizers: null}}")).ok());
  send("PATCH", "configmaps/ending", owned_by({ending}));
  EXPECT_TRUE(eventually([&] { return get("configmaps/ending").is_null(); }));
  explains("configmap/held", "to serve the kind of its owner");
  EXPECT_EQ(get("configmaps/orphaning")["metadata"]["name"], "orphaning");
  EXPECT_FALSE(plane().get(roles + "/of-a-widget").is_null());

  const std::string ns = "/api/v1/namespaces/discovery";
  ASSERT_TRUE(plane().request("DELETE", ns).ok());
  EXPECT_TRUE(eventually([&] {
    return plane().get(ns)["status"]["conditions"][0]["reason"] == "DiscoveryFailed";
  })) << keelson.last_errors();
  EXPECT_EQ(get("configmaps")["items"].size(), 0U);
  explains("namespace/discovery", "waits for discovery of down.example.com/v1");
  ASSERT_TRUE(plane().request("DELETE", services + "/v1.down.example.com").ok());
  EXPECT_TRUE(eventually([&] { return plane().get(ns).is_null(); })) << keelson.last_errors();
  EXPECT_FALSE(keelson.errors().contains("forbidden")) << keelson.errors();
}

TEST_F(ControllerManager, EndsDeletionsWhileAConversionWebhookIsDown) {
  open_namespace("conversion");
  // The Service does not exist, so the preferred version v2 cannot be read.
  ASSERT_TRUE(
      plane()
          .request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", yaml(R"(
    {metadata: {name: gadgets.example.com},
     spec: {group: example.com, scope: Namespaced, names: {plural: gadgets, kind: Gadget},
            conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1],
                         clientConfig: {service: {namespace: default, name: down}}}},
            versions: [{name: v1, served: true, storage: true,
                        schema: &any {openAPIV3Schema: {type: object}}},
                       {name: v2, served: true, storage: false, schema: *any}]}})"))
          .ok());
  const auto create_owner = [&](const std::string& name) {
    create("configmaps", Object::make(resources::config_maps(), "", name));
    const Object owner(get("configmaps/" + name));
    create("configmaps",
           Object::make(resources::config_maps(), "", "of-" + name).controlled_by(owner));
    return owner;
  };
  const Object gadget =
      Object(yaml("{apiVersion: example.com/v1, kind: Gadget, metadata: {name: g}}"))
          .controlled_by(create_owner("delayed"));
  ASSERT_TRUE(eventually([&] {
    return plane()
        .request("POST", "/apis/example.com/v1/namespaces/conversion/gadgets", gadget.value())
        .ok();
  }));
  create_owner("orphaning");
  create_owner("waiting");
  send("DELETE", "configmaps/delayed?propagationPolicy=Orphan", {});
  send("DELETE", "configmaps/orphaning?propagationPolicy=Orphan", {});
  send("DELETE", "configmaps/waiting?propagationPolicy=Foreground", {});

  testing::Process keelson =
      start({KEELSON_BINARY, "controller-manager", "--controllers=garbagecollector"});
  const auto names = [&] {
    std::vector<std::string> found;
    const Value list = get("configmaps");
    for (const Value& item : list["items"].items()) found.emplace_back(Object(item).name());
    return join(found, " ");
  };
  EXPECT_TRUE(eventually([&] {
    return get("events?fieldSelector=reason=OrphaningDelayed,involvedObject.name=delayed")["items"]
                   .size() > 0 &&
           names() == "delayed of-delayed of-orphaning";
  })) << names()
      << keelson.last_errors();
}

// It comes last, as it runs every controller.
TEST_F(ControllerManager, RunsUnderTheOriginalsNameWithKubeadmsFlags) {
  const std::string folder = plane().folder().path();
  const std::string program = folder + "/kube-controller-manager";
  std::filesystem::create_symlink(std::filesystem::absolute(KEELSON_BINARY), program);
  const std::string kubeconfig = plane().kubeconfig(kManagerUser);
  const std::string ca = plane().authority_file();
  const std::string key = plane().folder().write("kubeadm-ca.key", plane().authority().key());
  const std::uint16_t port = testing::free_port();
  testing::Process keelson = required(testing::Process::start(
      {.command = {
           program, "--kubeconfig=" + kubeconfig, "--authentication-kubeconfig=" + kubeconfig,
           "--authorization-kubeconfig=" + kubeconfig, "--bind-address=127.0.0.1",
           "--client-ca-file=" + ca, "--requestheader-client-ca-file=" + ca, "--root-ca-file=" + ca,
           "--cluster-name=kubernetes", "--leader-elect=true", "--cluster-signing-cert-file=" + ca,
           "--cluster-signing-key-file=" + key, "--service-account-private-key-file=" + key,
           "--use-service-account-credentials=true", "--controllers=*,bootstrapsigner,tokencleaner",
           "--tls-cipher-suites=TLS_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_CHACHA20_"
           "POLY1305",
           "--cert-dir=" + folder, fmt::format("--secure-port={}", port)}}));
  const auto holder = [&] {
    return plane()
        .get(
            "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/"
            "kube-controller-manager")
        .at({"spec", "holderIdentity"});
  };
  ASSERT_TRUE(eventually([&] { return !holder().as_string().empty(); })) << keelson.last_errors();
  EXPECT_TRUE(eventually([&] {
    return to_json(plane().get("/api/v1/events?fieldSelector=reason=LeaderElection"))
        .contains(fmt::format("{} became leader", holder().as_string()));
  }));

  testing::HttpConnection connection(
      {.port = port, .authority_file = folder + "/kube-controller-manager.crt"});
  const auto fetch = [&](std::string target, std::string_view user = {}) {
    testing::HttpRequest request{.target = std::move(target)};
    if (!user.empty()) request.headers = {"Authorization: Bearer " + plane().token(user)};
    return required(connection.send(request));
  };
  EXPECT_EQ(fetch("/healthz").body, "ok");
  const std::string handshake =
      required(
          testing::run({.command = {required(testing::find_program("openssl")), "s_client",
                                    "-tls1_2", "-connect", fmt::format("127.0.0.1:{}", port)}}))
          .output;
  EXPECT_TRUE(handshake.contains("Cipher is ECDHE-ECDSA-CHACHA20-POLY1305")) << handshake;
  EXPECT_TRUE(eventually([&] { return fetch("/readyz").status == 200; }));
  EXPECT_EQ(fetch("/metrics").status, 403);
  EXPECT_EQ(fetch("/metrics", kManagerUser).status, 403);
  open_namespace("kubeadm");
  create("replicasets", replica_set());
  status_with("{replicas: 2}");
  const std::string metrics = fetch("/metrics", "admin").body;
  for (const auto& [name, label] :
       {std::pair("workqueue_adds_total", R"(name="replicaset")"),
        std::pair("rest_client_requests_total", R"(code="201",host="127.0.0.1:)"),
        std::pair("leader_election_master_status", R"(name="kube-controller-manager")")}) {
    EXPECT_GE(testing::metric_sum(metrics, name, {label}), 1) << name;
  }

  EXPECT_EQ(required(keelson.stop()).exit_code, 0);
  EXPECT_EQ(holder().as_string(), "");
}

TEST(ControllerManagerHelp, HasEveryFlagOfTheOriginal) {
  const auto help_of = [](std::vector<std::string> command) {
    command.emplace_back("--help");
    return required(testing::run({.command = std::move(command)})).output;
  };
  const std::string ours = help_of({KEELSON_BINARY, "controller-manager"});
  const std::string theirs = help_of({required(testing::find_program("kube-controller-manager"))});
  std::size_t flags = 0;
  for (const std::string_view line : split(theirs, '\n')) {
    if (!line.starts_with("      --") || line.starts_with("      --version")) continue;
    const std::string flag(split(trim(line), ' ').front());
    EXPECT_TRUE(ours.contains(flag + " ") || ours.contains(flag + "\n")) << flag;
    ++flags;
  }
  EXPECT_GE(flags, 140U);
}

}  // namespace
}  // namespace keelson::controller_manager::test

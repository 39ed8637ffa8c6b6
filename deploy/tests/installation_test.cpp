#include <gtest/gtest.h>

#include <map>
#include <set>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/testing/http.h"
#include "keelson/testing/wait.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "deploy/tests/pod.h"
#include "deploy/tests/tools.h"

namespace keelson::deploy {
namespace {

using testing::eventually;

// With no Pod network, the API server needs a URL for the webhook in place of its Service.
constexpr std::string_view kValues = R"(
image: {{repository: keelson}}
defaults: {{bindAddress: 127.0.0.1}}
monitoring: {{serviceMonitor: true, alerts: true, dashboard: true}}
replicate: {{enabled: true, statusPort: {0}, sourceNamespaces: [shop]}}
endpoints: {{enabled: true, statusPort: {1}}}
policy:
  enabled: true
  statusPort: {2}
  port: {3}
  extraArgs: ["--webhook-url=https://127.0.0.1:{3}"]
proxy:
  enabled: true
  statusPort: {4}
  port: {5}
  tlsSecret: proxy-tls
  membersSecret: members
  clientCAConfigMap: clients
  auditPolicy: {{rules: [{{level: Metadata}}]}}
)";

constexpr std::string_view kMembers = R"(
clusters: [{{name: a, cluster: {{server: "{}", certificate-authority-data: {}}}}}]
users: [{{name: a, user: {{token: "{}"}}}}]
contexts: [{{name: eu, context: {{cluster: a, user: a}}}}]
)";

constexpr std::string_view kOpenDefinition = R"(
metadata: {{name: {0}.{1}}}
spec:
  group: {1}
  scope: Namespaced
  names: {{plural: {0}, kind: {2}}}
  versions:
    - name: {3}
      served: true
      storage: true
      schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}
)";

constexpr std::string_view kPolicy = R"(
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: house-rules}
spec:
  rules:
    - name: team
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {failureAction: Enforce, pattern: {metadata: {labels: {team: "?*"}}}}
    - name: stamp
      match: {any: [{resources: {kinds: [Pod]}}]}
      mutate: {patchStrategicMerge: {metadata: {labels: {stamped: "yes"}}}}
    - name: welcome
      match: {any: [{resources: {kinds: [Namespace], names: [tenant]}}]}
      generate:
        {apiVersion: v1, kind: ConfigMap, namespace: tenant, name: welcome, synchronize: true,
         data: {data: {a: b}}}
)";

constexpr auto kDefinitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
constexpr auto kShopPods = "/api/v1/namespaces/shop/pods";
constexpr auto kGenerated = "/api/v1/namespaces/tenant/configmaps/welcome";
constexpr auto kReplica = "/api/v1/namespaces/default/secrets/registry";
constexpr auto kStoredPolicy = "/apis/kyverno.io/v1/clusterpolicies/house-rules";

std::string configuration(std::string_view kind) {
  return fmt::format("/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations/keelson-policy",
                     kind);
}

bool exists(std::string_view path) { return !plane().get(path).is_null(); }

testing::ApiReply create_pod(std::string_view labels) {
  const std::string pod = fmt::format(
      "{{metadata: {{generateName: web-, labels: {}}}, "
      "spec: {{nodeName: node, containers: [{{name: a, image: a}}]}}}}",
      labels);
  return plane().request("POST", kShopPods, must(parse_yaml(pod)));
}

// Every word of `text` that starts as keelson's metrics do.
std::set<std::string> metrics_in(std::string_view text) {
  std::set<std::string> names;
  for (std::size_t at = text.find("keelson_"); at != std::string_view::npos;
       at = text.find("keelson_", at + 1)) {
    names.emplace(text.substr(at, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at) - at));
  }
  return names;
}

class Installation : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!testing::find_program("helm")) GTEST_SKIP() << "helm is not installed";
    if (const Result<> able = Pod::check_machine(); !able) GTEST_SKIP() << able.error().message();
  }

  void TearDown() override {
    if (!HasFailure()) return;
    for (auto& [name, pod] : pods_) ADD_FAILURE() << name << ": " << pod.process().last_errors();
  }

  static void furnish() {
    create("/api/v1/namespaces",
           "metadata: {name: keelson, labels: {pod-security.kubernetes.io/enforce: restricted}}");
    create("/api/v1/namespaces", "metadata: {name: shop}");
    create("/api/v1/nodes", "metadata: {name: node}");
    const auto define = [](const char* plural, const char* group, const char* kind,
                           const char* version) {
      create(kDefinitions, fmt::format(kOpenDefinition, plural, group, kind, version));
    };
    define("servicemonitors", "monitoring.coreos.com", "ServiceMonitor", "v1");
    define("prometheusrules", "monitoring.coreos.com", "PrometheusRule", "v1");
    // As Kyverno would have left it.
    define("policyexceptions", "kyverno.io", "PolicyException", "v2");
    const testing::KeyPair tls = plane().authority().issue();
    create("/api/v1/namespaces/keelson/secrets",
           fmt::format("{{metadata: {{name: proxy-tls}}, data: {{tls.crt: {}, tls.key: {}}}}}",
                       encode_base64(tls.certificate), encode_base64(tls.key)));
    const std::string members = fmt::format(
        kMembers, plane().url(), encode_base64(plane().authority().certificate()), plane().token());
    create("/api/v1/namespaces/keelson/secrets",
           fmt::format("{{metadata: {{name: members}}, data: {{kubeconfig: {}}}}}",
                       encode_base64(members)));
    create("/api/v1/namespaces/keelson/configmaps",
           fmt::format("{{metadata: {{name: clients}}, data: {{ca.crt: {}}}}}",
                       to_json(Value(plane().authority().certificate()))));
    ASSERT_TRUE(eventually(
        [] { return plane().get("/apis/monitoring.coreos.com/v1")["resources"].size() == 2; }));
  }

  void install() {
    using testing::free_port;
    values_ = fmt::format(kValues, free_port(), free_port(), free_port(), free_port(), free_port(),
                          free_port());
    must(helm({"install", "keelson", "deploy/chart"}, values_));
    for (const std::string name : {"replicate", "policy", "proxy", "endpoints"}) {
      pods_.try_emplace(name, "keelson-" + name);
    }
    for (auto& [name, pod] : pods_) {
      ASSERT_TRUE(eventually([&] { return pod.passes("readinessProbe"); })) << name;
      EXPECT_TRUE(pod.passes("livenessProbe")) << name;
    }
  }

  // The namespace admits only what meets the restricted Pod Security Standard.
  void check_workloads() const {
    for (const auto& [name, pod] : pods_) {
      const Value made =
          plane().get("/apis/apps/v1/namespaces/keelson/deployments/keelson-" + name)["spec"];
      const Value wanted = made["template"].with({"metadata", "name"}, name);
      const auto reply = plane().request("POST", "/api/v1/namespaces/keelson/pods", wanted);
      EXPECT_TRUE(reply.ok()) << reply.body;
      EXPECT_EQ(made["replicas"], Value(2));
      if (pod.port("https") == 0) continue;
      const Value service = plane().get("/api/v1/namespaces/keelson/services/keelson-" + name);
      EXPECT_EQ(service["spec"]["selector"], made["selector"]["matchLabels"]);
      EXPECT_EQ(service["spec"]["ports"][0]["port"], Value(443));
      EXPECT_EQ(service["spec"]["ports"][0]["targetPort"], Value("https"));
    }
  }

  static void replicate() {
    create("/api/v1/namespaces/shop/secrets",
           "{metadata: {name: registry, annotations: {replicator.v1.mittwald.de/replicate-to: "
           "default}}, data: {a: Yg==}}");
    EXPECT_TRUE(eventually([] { return plane().get(kReplica)["data"]["a"] == Value("Yg=="); }));
  }

  static void enforce_policy() {
    ASSERT_TRUE(
        eventually([] { return plane().get(configuration("validating")).contains("webhooks"); }));
    create("/apis/kyverno.io/v1/clusterpolicies", kPolicy);
    ASSERT_TRUE(eventually([] {
      return plane().get(kStoredPolicy)["status"]["conditions"][0]["status"] == Value("True");
    }));
    EXPECT_TRUE(eventually([] { return to_json(create_pod("{}").body).contains("house-rules"); }));
    EXPECT_EQ(create_pod("{team: a}").body["metadata"]["labels"]["stamped"], Value("yes"));
    create("/api/v1/namespaces", "metadata: {name: tenant}");
    EXPECT_TRUE(eventually([] { return exists(kGenerated); }));
    EXPECT_TRUE(eventually([] {
      return plane().get("/apis/wgpolicyk8s.io/v1alpha2/policyreports")["items"].size() > 0;
    }));
  }

  static void keep_endpoints() {
    const Value pod = create_pod("{team: web}").body;
    const std::string path =
        fmt::format("{}/{}/status", kShopPods, pod["metadata"]["name"].as_string());
    ASSERT_TRUE(plane().request("PATCH", path, must(parse_yaml("status: {podIP: 10.1.2.3}"))).ok());
    create("/api/v1/namespaces/shop/services",
           "{metadata: {name: web}, spec: {selector: {team: web}, ports: [{port: 80}]}}");
    for (const char* list : {"/api/v1/endpoints", "/apis/discovery.k8s.io/v1/endpointslices"}) {
      EXPECT_TRUE(eventually([&] { return to_json(plane().get(list)).contains("10.1.2.3"); }));
    }
  }

  void read_through_proxy() {
    Pod& proxy = pods_.at("proxy");
    testing::HttpConnection::Options to{.port = proxy.port("https"),
                                        .authority_file = plane().authority_file()};
    const auto list_as = [&](std::string_view user) {
      return must(testing::HttpConnection(to).send(
          {.target = kShopPods, .headers = {"Authorization: Bearer " + plane().token(user)}}));
    };
    EXPECT_TRUE(list_as("admin").body.contains("10.1.2.3"));
    EXPECT_EQ(list_as("nobody").status, 403);
    EXPECT_GT(testing::metric_sum(proxy.metrics(), "keelson_proxy_answers_total", {"\"cache\""}),
              0);
    EXPECT_TRUE(eventually([&] { return proxy.process().output().contains("\"nobody\""); }));

    const auto own = plane().authority().issue({.name = "root", .groups = {"system:masters"}});
    to.certificate_file = plane().folder().write("caller.crt", own.certificate);
    to.key_file = plane().folder().write("caller.key", own.key);
    EXPECT_EQ(must(testing::HttpConnection(to).send({.target = "/api/v1/secrets"})).status, 200);
    const auto merged =
        must(testing::HttpConnection(to).send({.target = "/clusters/-/api/v1/pods"}));
    EXPECT_TRUE(merged.body.contains(R"(cached-from-cluster":"eu")")) << merged.body;
  }

  void check_metrics() {
    std::string served;
    for (auto& [name, pod] : pods_) {
      served += pod.metrics();
      EXPECT_EQ(testing::metric_sum(pod.metrics(), "keelson_client_requests_total", {"\"403\""}), 0)
          << name << " lacks a right";
    }
    const std::set<std::string> real = metrics_in(served);
    const Value dashboard = must(parse_json(
        plane()
            .get("/api/v1/namespaces/keelson/configmaps/keelson-monitoring")["data"]["keelson.json"]
            .as_string()));
    const Value alerts = plane().get(
        "/apis/monitoring.coreos.com/v1/namespaces/keelson/prometheusrules/keelson-monitoring");
    for (const Value& user : {dashboard["panels"], alerts["spec"]}) {
      const std::set<std::string> used = metrics_in(to_json(user));
      EXPECT_GT(used.size(), 5U);
      for (const std::string& name : used) EXPECT_TRUE(real.contains(name)) << name;
    }
    const auto documented =
        metrics_in(must(read_file("docs/operations.md")) + must(read_file("docs/proxy-access.md")));
    for (const std::string_view line : split(served, '\n')) {
      if (!line.starts_with("# TYPE keelson_")) continue;
      EXPECT_TRUE(documented.contains(std::string(split(line, ' ')[2])))
          << "undocumented: " << line;
    }
  }

  void upgrade() const {
    const Value before = plane().get(configuration("validating"));
    must(helm({"upgrade", "keelson", "deploy/chart", "--set=image.tag=next"}, values_));
    EXPECT_EQ(plane().get(configuration("validating"))["webhooks"], before["webhooks"]);
    EXPECT_FALSE(create_pod("{}").ok());
  }

  // What a leader would do between the deletion of its webhooks and that of its rights.
  static void fail_to_register_again() {
    const std::string path = configuration("mutating");
    const auto apply = [&] {
      return plane().request(
          "PATCH", path + "?fieldManager=test",
          "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, "
          "metadata: {name: keelson-policy}}",
          {.content_type = "application/apply-patch+yaml",
           .headers = {"Impersonate-User: system:serviceaccount:keelson:keelson-policy"}});
    };
    EXPECT_EQ(apply().status, 200);
    ASSERT_TRUE(plane().request("DELETE", path).ok());
    EXPECT_EQ(apply().status, 403);
  }

  // The programs are still running, as they may be in a cluster.
  void uninstall() {
    must(helm({"uninstall", "keelson"}));
    EXPECT_TRUE(eventually([] { return create_pod("{}").ok(); }));
    for (auto& [name, pod] : pods_) pod.process().signal(SIGTERM);
    for (auto& [name, pod] : pods_) EXPECT_EQ(must(pod.process().wait()).exit_code, 0) << name;
    EXPECT_FALSE(exists(configuration("validating")) || exists(configuration("mutating")));
    for (const char* kept : {kStoredPolicy, kGenerated, kReplica})
      EXPECT_TRUE(exists(kept)) << kept;
    const Value theirs = plane().get(std::string(kDefinitions) + "/policyexceptions.kyverno.io");
    EXPECT_EQ(theirs["metadata"]["generation"], Value(1));
    EXPECT_FALSE(theirs["metadata"].contains("annotations"));
  }

 private:
  std::string values_;
  std::map<std::string, Pod> pods_;
};

TEST_F(Installation, EachProgramWorksAndUninstallingLeavesOnlyData) {
  ASSERT_NO_FATAL_FAILURE(furnish());
  ASSERT_NO_FATAL_FAILURE(install());
  check_workloads();
  replicate();
  ASSERT_NO_FATAL_FAILURE(enforce_policy());
  keep_endpoints();
  read_through_proxy();
  check_metrics();
  upgrade();
  fail_to_register_again();
  uninstall();
}

}  // namespace
}  // namespace keelson::deploy

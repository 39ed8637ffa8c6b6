#include <algorithm>
#include <set>
#include <thread>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/proxy/flow_control/configuration.h"
#include "apps/proxy/tests/cluster/fixture.h"

namespace keelson::proxy::access_tests {
namespace {

using testing::eventually;

const std::string kRoles = "/apis/rbac.authorization.k8s.io/v1/";
const std::string kFlowControl = "/apis/flowcontrol.apiserver.k8s.io/v1/";
const std::string kLocal = "--authorization-mode=Node,RBAC";

// A namespace with a Pod on the Node of the same name, which uses the Secret "used", and a user of
// that name who may read Secrets there.
struct Tenant {
  explicit Tenant(std::string own_name) : name(std::move(own_name)) {
    change("POST", "/api/v1/namespaces", fmt::format("metadata: {{name: {}}}", name));
    change("POST", path("secrets"), "metadata: {name: used}");
    change("POST", path("pods"),
           fmt::format("{{metadata: {{name: a}}, spec: {{nodeName: {}, imagePullSecrets: [{{name: "
                       "used}}], containers: [{{name: a, image: a}}]}}}}",
                       name));
    change("POST", kRoles + "namespaces/" + name + "/roles",
           "{metadata: {name: r}, rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]}");
    change("POST", kRoles + "namespaces/" + name + "/rolebindings",
           fmt::format("{{metadata: {{name: b}}, roleRef: {{kind: Role, name: r}}, subjects: "
                       "[{{kind: User, name: {}}}]}}",
                       name));
  }

  std::string path(std::string_view rest) const {
    return fmt::format("/api/v1/namespaces/{}/{}", name, rest);
  }
  ApiRequest as_node(std::string target) const {
    return {.target = std::move(target), .user = "", .certificate = node};
  }
  ApiRequest as_user(std::string target) const {
    return {.target = std::move(target), .user = "", .certificate = user};
  }
  std::string secret() const { return path("secrets/used?resourceVersion=0"); }
  std::string own_pods() const {
    return "/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName=" + name;
  }
  void revoke() const {
    change("DELETE", path("pods/a?gracePeriodSeconds=0"));
    change("DELETE", kRoles + "namespaces/" + name + "/rolebindings/b");
  }

  std::string name;
  testing::KeyPair node =
      plane().authority().issue({.name = "system:node:" + name, .groups = {"system:nodes"}});
  testing::KeyPair user = plane().authority().issue({.name = name});
};

double reviews_of(const RunningProxy& proxy) {
  return proxy.metric("keelson_proxy_authorizations_total", {R"(by="review")"});
}

TEST(LocalAuthorization, AllowsWithoutReviewsAndAsksAboutTheRest) {
  const Tenant tenant("local");
  const testing::TemporaryFolder folder;
  RunningProxy proxy(
      {kLocal, "--authorization-webhook-cache-authorized-ttl=0s",
       "--audit-log-path=" + folder.path("log"),
       "--audit-policy-file=" +
           folder.write("policy",
                        "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: "
                        "Metadata}]}")},
      "pods,secrets");
  const auto status = [&](const ApiRequest& request) { return proxy.ask(request).reply.status; };
  const std::int64_t before = plane().request_count({R"(resource="subjectaccessreviews")"});
  for (const std::string& target :
       {tenant.own_pods(), tenant.secret(), tenant.path("secrets?fieldSelector=metadata.name=used"),
        tenant.path("pods/a"), std::string("/api/v1/nodes?fieldSelector=metadata.name=local"),
        std::string("/api/v1/services"), std::string("/apis/storage.k8s.io/v1/csidrivers"),
        std::string("/apis/node.k8s.io/v1/runtimeclasses"), std::string("/version")}) {
    EXPECT_EQ(status(tenant.as_node(target)), 200) << target;
  }
  EXPECT_EQ(status(tenant.as_user(tenant.secret())), 200);
  EXPECT_EQ(reviews_of(proxy), 0);
  EXPECT_EQ(plane().request_count({R"(resource="subjectaccessreviews")"}), before);
  EXPECT_TRUE(must(read_file(folder.path("log")))
                  .contains(to_json(R"(RBAC: allowed by RoleBinding "b/local" of Role "r" to )"
                                    R"(User "local")")));

  for (const std::string& target :
       {tenant.path("secrets/other"), tenant.path("secrets"), std::string("/api/v1/pods"),
        std::string("/api/v1/watch/pods?timeoutSeconds=1&fieldSelector=spec.nodeName=local")}) {
    const Answer ours = proxy.ask(tenant.as_node(target));
    EXPECT_EQ(ours.reply.status, 403) << target;
    EXPECT_EQ(ours.json, ask(plane().port(), tenant.as_node(target)).json) << target;
  }
  EXPECT_EQ(reviews_of(proxy), 4);

  tenant.revoke();
  EXPECT_TRUE(eventually([&] { return status(tenant.as_node(tenant.secret())) == 403; }));
  EXPECT_TRUE(eventually([&] { return status(tenant.as_user(tenant.secret())) == 403; }));
}

TEST(LocalAuthorization, GoesOnThroughAnOutage) {
  const Tenant tenant("outage");
  RunningProxy proxy({kLocal}, "pods,secrets");
  proxy.relay.refuse();
  ASSERT_TRUE(eventually([&] { return proxy.process->errors().contains("cannot watch"); }));
  EXPECT_EQ(proxy.ask(tenant.as_node(tenant.secret())).reply.status, 200);
  EXPECT_EQ(proxy.ask(tenant.as_user(tenant.secret())).reply.status, 200);
  EXPECT_EQ(reviews_of(proxy), 0);
  tenant.revoke();
  proxy.relay.restore();
  EXPECT_TRUE(
      eventually([&] { return proxy.ask(tenant.as_node(tenant.secret())).reply.status == 403; }));
}

// The connections stay open, so nothing but the silence tells the proxy that it is cut off.
TEST(LocalAuthorization, StopsAllowingOnceItsWatchesHaveBeenSilentForTheBound) {
  const Tenant tenant("silence");
  RunningProxy proxy({kLocal, "--authorization-max-staleness=6s"}, "pods,secrets");
  const auto status = [&](const ApiRequest& request) { return proxy.ask(request).reply.status; };
  ASSERT_EQ(status(tenant.as_node(tenant.secret())), 200);
  proxy.relay.stall_all();
  tenant.revoke();
  // The bound itself, and the second after which a watch that has opened counts as working.
  std::this_thread::sleep_for(7s);
  const std::string secret = tenant.secret() + "&timeout=100ms";
  EXPECT_EQ(status(tenant.as_node(secret)), 504);
  EXPECT_EQ(status(tenant.as_user(secret)), 504);
  EXPECT_EQ(status(tenant.as_node(tenant.own_pods())), 200);
}

TEST(LocalAuthorization, RefusesOtherModesByName) {
  const testing::Outcome outcome =
      must(testing::run({{KEELSON_BINARY, "proxy", "--tls-cert-file=a", "--tls-private-key-file=b",
                          "--authorization-mode=Node,RBAC,Webhook"}}));
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_TRUE(outcome.errors.contains(R"("Webhook" is not supported)")) << outcome.errors;
}

std::vector<Object> objects_at(const std::string& path) {
  const Value list = plane().get(path);
  return {list["items"].items().begin(), list["items"].items().end()};
}

TEST(PriorityAndFairness, ClassifiesAsTheServerDoes) {
  change("POST", kFlowControl + "flowschemas", R"(
metadata: {name: classified}
spec:
  matchingPrecedence: 500
  priorityLevelConfiguration: {name: workload-high}
  rules:
    - subjects:
        - {kind: ServiceAccount, serviceAccount: {namespace: flow, name: '*'}}
        - {kind: User, user: {name: "system:node:b"}}
      resourceRules:
        - {verbs: [get], apiGroups: [''], resources: [pods/status, nodes], namespaces: [flow]}
      nonResourceRules: [{verbs: [get], nonResourceURLs: [/x, /y/*]}])");
  change("POST", kFlowControl + "flowschemas", R"(
metadata: {name: dangling}
spec:
  matchingPrecedence: 2
  priorityLevelConfiguration: {name: missing}
  rules:
    - subjects: [{kind: Group, group: {name: '*'}}]
      nonResourceRules: [{verbs: ['*'], nonResourceURLs: ['*']}])");
  const auto configuration = must(flow_control::Configuration::make(
      objects_at(kFlowControl + "flowschemas"),
      objects_at(kFlowControl + "prioritylevelconfigurations"), 600, {}));
  const std::string metrics(plane().get("/metrics").as_string());
  for (const flow_control::PriorityLevel& level : configuration.levels) {
    const auto theirs = [&](const std::string& name) {
      return testing::metric_sum(metrics, "apiserver_flowcontrol_" + name + "_limit_seats",
                                 {fmt::format(R"(priority_level="{}")", level.name)});
    };
    EXPECT_EQ(level.nominal_seats, theirs("nominal")) << level.name;
    EXPECT_EQ(level.nominal_seats - level.lendable_seats, theirs("lower")) << level.name;
    EXPECT_EQ(level.most_seats, theirs("upper")) << level.name;
  }

  std::set<std::string_view> seen;
  for (const auto& [name, group] : std::vector<std::pair<std::string, std::string>>{
           {"system:node:a", "system:nodes"},
           {"system:node:b", "system:nodes"},
           {"system:kube-scheduler", "a"},
           {"system:serviceaccount:kube-system:a", "system:serviceaccounts"},
           {"system:serviceaccount:flow:a", "system:serviceaccounts"},
           {"system:serviceaccount:flows:a", "system:serviceaccounts"},
           {"ann", "system:masters"},
           {"ann", "a"}}) {
    for (const std::string target :
         {"/api/v1/nodes/a", "/api/v1/namespaces/flow/pods", "/api/v1/namespaces/flow/pods/a",
          "/api/v1/namespaces/flow/pods/a/status", "/api/v1/namespaces/a/pods/a/status",
          "/apis/coordination.k8s.io/v1/namespaces/a/leases/a", "/x", "/xy", "/x/y", "/y", "/y/z",
          "/livez/ping"}) {
      const flow_control::FlowSchema& ours =
          configuration.classify({.name = name, .groups = {group, "system:authenticated"}},
                                 must(Attributes::parse("GET", target)));
      seen.insert(ours.object.name());
      const ApiRequest request{target,
                               {"Impersonate-User: " + name, "Impersonate-Group: " + group}};
      ASSERT_TRUE(eventually([&] {
        return ask(plane().port(), request).reply.header("X-Kubernetes-PF-FlowSchema-UID") ==
               ours.object.uid();
      })) << name
          << " " << target << " is not of " << ours.object.name();
    }
  }
  EXPECT_GE(seen.size(), 9);
  change("DELETE", kFlowControl + "flowschemas/classified");
  change("DELETE", kFlowControl + "flowschemas/dangling");
}

TEST(PriorityAndFairness, FollowsTheClustersObjects) {
  const Tenant tenant("jailed");
  const RunningProxy& proxy = shared_proxy();
  const ApiRequest request = tenant.as_user(tenant.secret());
  const auto is_as_server = [&](const ApiRequest& asked) {
    const testing::HttpReply ours = proxy.ask(asked).reply;
    const testing::HttpReply theirs = ask(plane().port(), asked).reply;
    return ours.status == 200 &&
           std::ranges::all_of(std::array{"FlowSchema", "PriorityLevel"}, [&](const char* kind) {
             const std::string header = fmt::format("X-Kubernetes-PF-{}-UID", kind);
             return !ours.header(header).empty() && ours.header(header) == theirs.header(header);
           });
  };
  ASSERT_TRUE(eventually([&] { return is_as_server(tenant.as_node(tenant.own_pods())); }));

  const Value level = change("POST", kFlowControl + "prioritylevelconfigurations", R"(
metadata: {name: jail}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: {type: Reject}})");
  change("POST", kFlowControl + "flowschemas", R"(
metadata: {name: jail}
spec:
  priorityLevelConfiguration: {name: jail}
  rules:
    - subjects: [{kind: User, user: {name: jailed}}]
      resourceRules: [{verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*']}])");
  testing::HttpReply refusal;
  ASSERT_TRUE(eventually([&] { return (refusal = proxy.ask(request).reply).status == 429; }));
  EXPECT_EQ(refusal.header("Retry-After"), "1");
  EXPECT_EQ(refusal.header("X-Kubernetes-PF-PriorityLevel-UID"), Object(level).uid());
  EXPECT_EQ(proxy.metric("keelson_flowcontrol_rejected_requests_total",
                         {R"(flow_schema="jail")", R"(reason="concurrency-limit")"}),
            1);
  EXPECT_EQ(proxy.ask(tenant.as_node(tenant.own_pods())).reply.status, 200);

  change("DELETE", kFlowControl + "prioritylevelconfigurations/jail");
  EXPECT_TRUE(eventually([&] { return is_as_server(request); }));
  change("DELETE", kFlowControl + "flowschemas/jail");
}

TEST(PriorityAndFairness, IsOffWithAWarningForAnAccountThatCannotReadIt) {
  change("POST", kRoles + "clusterroles", R"(
metadata: {name: earlier-release}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]})");
  change("POST", kRoles + "clusterrolebindings", R"(
metadata: {name: earlier-release}
roleRef: {kind: ClusterRole, name: earlier-release}
subjects: [{kind: User, name: earlier-release}])");
  ASSERT_TRUE(eventually(
      [] { return plane().request("GET", "/api/v1/pods", {}, {"earlier-release"}).ok(); }));
  const RunningProxy proxy({"--kubeconfig=" + plane().kubeconfig("earlier-release")}, "pods");
  const Answer answer =
      proxy.ask({.target = "/api/v1/namespaces/shop/pods?resourceVersion=0", .user = "reader"});
  EXPECT_EQ(answer.reply.status, 200);
  EXPECT_EQ(answer.reply.header("X-Kubernetes-PF-FlowSchema-UID"), "");
  EXPECT_EQ(proxy.cache_hits(), 1);
  EXPECT_TRUE(proxy.process->errors().contains("API Priority and Fairness is off"));
  EXPECT_EQ(proxy.metric("keelson_watch_failures_total"), 0);
}

}  // namespace
}  // namespace keelson::proxy::access_tests

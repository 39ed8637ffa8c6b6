#include "keelson/testing/http.h"
#include "keelson/value/json.h"

#include "apps/policy/serve/tests/cluster/cluster.h"

namespace keelson::policy::serve {
namespace {

std::string ready_message(const Value& object) {
  const Value& ready = object.at({"status", "conditions"})[std::size_t{0}];
  return fmt::format("{} {}", ready["status"].as_string(), ready["message"].as_string());
}

std::string role_for(std::string_view name, std::string_view rule) {
  return fmt::format(R"({{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
    metadata: {{name: {}}}, rules: [{}]}})",
                     name, rule);
}

std::string binding_for(std::string_view name) {
  return fmt::format(R"({{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding,
    metadata: {{name: {0}}}, roleRef: {{kind: ClusterRole, name: {0}}},
    subjects: [{{kind: ServiceAccount, namespace: keelson, name: keelson-policy}}]}})",
                     name);
}

TEST_F(Serve, APolicyIsReadyOnlyWhileItHasItsRights) {
  const std::string policy = "clusterpolicies/templates";
  create(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: templates},
    spec: {rules: [{name: r, match: {resources: {kinds: [PodTemplate]}}, validate: {deny: {}}}]}})");
  EXPECT_SOON(ready_message(get(policy)).ends_with("allowed to get, list, watch podtemplates"));
  EXPECT_EQ(metric("keelson_policies_not_ready", {R"(cause="rights")"}), 1);
  EXPECT_EQ(metric("keelson_policies_not_in_force"), 0);
  EXPECT_SOON(to_json(get("events")).contains("the policy is not ready: its rules run, but"));
  EXPECT_SOON(metric("keelson_watch_failures_total", {R"(resource="podtemplates")"}) > 0);
  EXPECT_EQ(testing::http_get(keelson().status_port, "/readyz")->status, 200);

  create(role_for("templates",
                  R"({apiGroups: [""], resources: [podtemplates], verbs: [get, list, watch]})"));
  create(binding_for("templates"));
  EXPECT_SOON(is_ready(policy));
  EXPECT_EQ(metric("keelson_policies_not_ready"), 0);
  remove("clusterrolebindings/templates");
  EXPECT_SOON(ready_message(get(policy)).starts_with("False"));
  remove(policy);
}

TEST_F(Serve, ARightThatOnlyRunningShowsIsMissedToo) {
  create_namespace("unforeseen");
  install(R"yaml({apiVersion: policies.kyverno.io/v1, kind: GeneratingPolicy,
    metadata: {name: unforeseen}, spec: {
      matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE],
                                          resources: [configmaps], resourceNames: [unforeseen]}]},
      generate: [{expression: "generator.Apply('unforeseen', [{'apiVersion': dyn('v1'),
        'kind': dyn('ServiceAccount'), 'metadata': dyn({'name': 'made'})}])"}]}})yaml");
  create_map("unforeseen", "unforeseen", "{}");
  EXPECT_SOON(ready_message(get("generatingpolicies/unforeseen"))
                  .ends_with(R"(create serviceaccounts in namespace "unforeseen")"));
  EXPECT_SOON(to_json(get("policyreports")).contains("the API server refused a write"));
}

TEST_F(Serve, CelReadsASubresourceOnceItMay) {
  create_namespace("below");
  create(R"yaml({apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy,
    metadata: {name: below}, spec: {
      matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE],
                                          resources: [configmaps], resourceNames: [below]}]},
      validations: [{expression: 'false', messageExpression:
        "string(resource.Get('v1', 'namespaces/status', '', 'below').status.phase)"}]}})yaml");
  const std::string policy = "validatingpolicies/below";
  EXPECT_SOON(ready_message(get(policy)).ends_with(R"(get namespaces/status named "below")"));
  create(role_for("below", R"({apiGroups: [""], resources: [namespaces/status], verbs: [get]})"));
  create(binding_for("below"));
  const char* map = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: below, name: below}}";
  EXPECT_SOON(message_of(try_create(map, "?dryRun=All")).ends_with("Active"));
  remove(policy);
}

TEST_F(Serve, ANamespacedPolicyThatReadsTheGlobalContextIsNotReady) {
  create_namespace("nosy");
  create(R"({apiVersion: kyverno.io/v1, kind: Policy, metadata: {namespace: nosy, name: nosy},
    spec: {rules: [{name: r, match: {resources: {kinds: [ConfigMap]}}, validate: {deny: {}},
      context: [{name: all, globalReference: {name: maps}}]}]}})");
  const std::string policy = "policies/nosy/nosy";
  EXPECT_SOON(ready_message(get(policy)).ends_with("cannot read the global context"));
  remove(policy);
}

TEST_F(Serve, ADryRunNamesThePoliciesThatWouldNotBeInForce) {
  create(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: blind},
    spec: {background: false, rules: [{name: r, validate: {deny: {}},
      match: {resources: {kinds: [ConfigMap], namespaces: [blind]}},
      context: [{name: s, apiCall: {urlPath: "/api/v1/namespaces/{{request.namespace}}/secrets"}}]
    }]}})");
  const auto ran = testing::run(
      {.command = {
           KEELSON_BINARY, "policy", "serve", "--dry-run", "--once", "--status-addr=",
           "--kubeconfig=" + cluster().kubeconfig("system:serviceaccount:keelson:keelson-policy"),
           "--namespace=keelson"}});
  EXPECT_EQ(ran.value().exit_code, 1);
  EXPECT_TRUE(ran->errors.contains("list secrets") && ran->errors.contains("ClusterPolicy blind"))
      << ran->errors;
  EXPECT_SOON(metric("keelson_policies_not_in_force") == 1);
  remove("clusterpolicies/blind");
}

TEST_F(Serve, AGlobalContextEntryTellsWhenItBeginsToFail) {
  create_map("default", "fleeting", "{v: a}");
  install(R"({apiVersion: kyverno.io/v2, kind: GlobalContextEntry, metadata: {name: fleeting},
    spec: {apiCall: {urlPath: /api/v1/namespaces/default/configmaps/fleeting,
                     refreshInterval: 1s}}})");
  const std::string entry = "globalcontextentries/fleeting";
  EXPECT_SOON(is_ready(entry));
  EXPECT_TRUE(get(entry)["status"].contains("lastRefreshTime"));
  remove("configmaps/default/fleeting");
  EXPECT_SOON(ready_message(get(entry)).contains("not found"));
  EXPECT_EQ(metric("keelson_global_context_entries_failing"), 1);
  create_map("default", "fleeting", "{v: b}");
  EXPECT_SOON(is_ready(entry));
}

}  // namespace
}  // namespace keelson::policy::serve

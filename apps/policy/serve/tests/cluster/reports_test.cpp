#include "keelson/value/json.h"

#include "apps/policy/serve/tests/cluster/cluster.h"

namespace keelson::policy::serve {
namespace {

std::string report_of(const Value& object, std::string_view plural = "policyreports") {
  return fmt::format("{}/{}/{}", plural, object.at({"metadata", "namespace"}).as_string(),
                     object.at({"metadata", "uid"}).as_string());
}

// Such as "policy/rule pass, policy/other fail".
std::string results_in(const Value& report) {
  std::string text;
  for (const Value& result : report["results"].items()) {
    text += fmt::format("{}{}/{} {}", text.empty() ? "" : ", ", result["policy"].as_string(),
                        result["rule"].as_string(), result["result"].as_string());
  }
  return text;
}

std::string service_account_in(std::string_view ns, std::string_view name) {
  return fmt::format(
      "{{apiVersion: v1, kind: ServiceAccount, metadata: {{namespace: {}, name: {}}}}}", ns, name);
}

TEST_F(Serve, OneReportHasTheResultsOfEveryTypeOfRule) {
  create_namespace("typed");
  create_map("typed", "patched", "{v: a}");
  install(
      R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: acts}, spec: {rules: [
    {name: mutate, match: &match {resources: {kinds: [ServiceAccount], namespaces: [typed]}},
     mutate: {patchStrategicMerge: {metadata: {labels: {a: b}}}}},
    {name: existing, match: *match, mutate: {patchStrategicMerge: {data: {v: b}},
     targets: [{apiVersion: v1, kind: ConfigMap, namespace: typed, name: patched}]}},
    {name: generate, match: *match, generate: {apiVersion: v1, kind: ConfigMap, namespace: typed,
     name: made, data: {data: {v: c}}}}]}})");
  install(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: judges},
    spec: {rules: [{name: validate, validate: {deny: {}},
      match: {resources: {kinds: [ServiceAccount], namespaces: [typed]}}}]}})");
  const std::string report = report_of(create(service_account_in("typed", "one")));
  EXPECT_SOON(results_in(get(report)) ==
              "acts/existing pass, acts/generate pass, acts/mutate pass, judges/validate fail");
  EXPECT_EQ(get(report)["results"][1].at({"properties", "generated-resources"}),
            "/v1, Kind=ConfigMap Name=made Namespace=typed");
  EXPECT_EQ(metric("kyverno_policy_rule_info_total", {R"(policy_name="acts")"}), 3);
  EXPECT_GT(metric("kyverno_admission_requests_total", {R"(resource_kind="ServiceAccount")"}), 0);
  for (const std::string_view cause : {"admission_request", "background_scan"}) {
    EXPECT_EQ(metric("kyverno_policy_results_total",
                     {R"(policy_name="judges")", R"(rule_result="fail")",
                      fmt::format(R"(rule_execution_cause="{}")", cause)}),
              1)
        << cause;
  }

  remove("clusterpolicies/acts");
  EXPECT_SOON(results_in(get(report)) == "judges/validate fail");
  EXPECT_SOON(metric("kyverno_policy_rule_info_total", {R"(policy_name="acts")"}) == 0);
  patch("clusterpolicies/judges", R"({metadata: {labels: {reports.kyverno.io/disabled: ""}}})");
  EXPECT_SOON(!exists(report));
}

TEST_F(Serve, APatchOfAKindThatIsNotWatchedIsReportedAtOnce) {
  create_namespace("unwatched");
  create("{apiVersion: v1, kind: LimitRange, metadata: {namespace: unwatched, name: a}}");
  install(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: unwatched},
    spec: {rules: [{name: r, match: {resources: {kinds: [ServiceAccount], namespaces: [unwatched]}},
      mutate: {patchStrategicMerge: {metadata: {labels: {a: b}}},
               targets: [{apiVersion: v1, kind: LimitRange, namespace: unwatched, name: a}]}}]}})");
  const std::string report = report_of(create(service_account_in("unwatched", "one")));
  EXPECT_SOON(get(report)["results"][std::size_t{0}].at({"properties", "patched-target"}) ==
              Value("/v1, Kind=LimitRange Name=a Namespace=unwatched"));
}

TEST_F(Serve, ScansWithMutatingPoliciesAndKubernetesOwnIntoOpenReports) {
  stop();
  start({"--openreports"});
  create_namespace("openreports");
  const Value old = create(service_account_in("openreports", "old"));
  constexpr std::string_view kMatch = R"({namespaceSelector: {matchLabels: {
    kubernetes.io/metadata.name: openreports}}, resourceRules: [
    {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts]}]})";
  install(fmt::format(R"({{apiVersion: policies.kyverno.io/v1, kind: MutatingPolicy,
    metadata: {{name: labels}}, spec: {{matchConstraints: {}, mutations: [{{
      patchType: ApplyConfiguration, applyConfiguration: {{
        expression: "Object{{metadata: Object.metadata{{labels: {{'a': 'b'}}}}}}"}}}}]}}}})",
                      kMatch));
  create(fmt::format(R"({{apiVersion: admissionregistration.k8s.io/v1,
    kind: ValidatingAdmissionPolicy,
    metadata: {{name: own, labels: {{reports.kyverno.io/enabled: "true"}}}},
    spec: {{matchConstraints: {}, validations: [{{expression: "object.metadata.name == 'old'"}}]}}}})",
                     kMatch));
  const Value recent = create(service_account_in("openreports", "new"));
  EXPECT_SOON(results_in(get(report_of(old, "reports"))) == "labels/ fail, own/own pass");
  EXPECT_SOON(results_in(get(report_of(recent, "reports"))) == "labels/ pass, own/own fail");
  EXPECT_FALSE(exists(report_of(old)));
  // Once it counts as generated from a policy that is scanned, it would repeat that one's results.
  patch("validatingadmissionpolicies/own",
        fmt::format("{{metadata: {{ownerReferences: [{{apiVersion: policies.kyverno.io/v1, "
                    "kind: MutatingPolicy, name: labels, uid: {}}}]}}}}",
                    get("mutatingpolicies/labels").at({"metadata", "uid"}).as_string()));
  EXPECT_SOON(results_in(get(report_of(old, "reports"))) == "labels/ fail");
  remove("validatingadmissionpolicies/own");
  stop();
}

TEST_F(Serve, TheCrdsExplainFieldsAndKeepUnknownOnes) {
  const auto explained = cluster().kubectl({"explain", "--cache-dir=", "cpol.spec.rules.validate"});
  ASSERT_TRUE(explained) << explained.error().message();
  EXPECT_TRUE(explained->contains("The object must look like this.")) << *explained;
  for (const char* typed : {"message\t<string>", "allowExistingViolations\t<boolean>"}) {
    EXPECT_TRUE(explained->contains(typed)) << *explained;
  }
  // keelson itself would refuse it.
  stop();
  remove_webhooks();
  const testing::ApiReply reply = try_create(
      R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: odd}, spec: {more: 1,
        applyRules: Some, rules: [null, {name: null, match: text, validate: {more: {a: 1}}}]}})",
      "?dryRun=All&fieldValidation=Strict");
  EXPECT_EQ(to_json(reply.body["spec"]),
            R"({"admission":true,"applyRules":"Some","background":true,"more":1,"rules":[null,)"
            R"({"match":"text","name":null,"validate":{"more":{"a":1}}}]})")
      << reply.body;
  const auto applied = cluster().kubectl({"apply", "--server-side", "--dry-run=server", "-f", "-"},
                                         R"(---
      {apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: odd}, spec: {more: [{a: 1}],
       rules: [{name: r, match: {any: [{resources: {kinds: [Pod]}}]}, validate: {pattern: {a: [1]}}}]}})");
  EXPECT_TRUE(applied) << applied.error().message();
}

}  // namespace
}  // namespace keelson::policy::serve

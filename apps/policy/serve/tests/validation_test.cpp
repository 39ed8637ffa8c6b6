#include <gtest/gtest.h>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/patch.h"
#include "keelson/value/yaml.h"

#include "apps/policy/serve/admission/policy_check.h"
#include "apps/policy/serve/migrate/assessment.h"
#include "apps/policy/serve/validation/kyverno_validation.h"

namespace keelson::policy::serve {
namespace {

Value policy_for(const Value& test_case) {
  const auto merged = [&](std::string_view yaml, std::string_view part) {
    const Value base = parse_yaml(yaml).value();
    return test_case.contains(part) ? apply_merge_patch(base, test_case[part]) : base;
  };
  const Value rule =
      merged("{name: r, match: {resources: {kinds: [Pod]}}, validate: {deny: {}}}", "rule");
  Value policy =
      merged("{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}}", "document");
  if (policy.contains("spec")) return policy;
  return policy.with("spec", merged("{}", "spec").with("rules", Value::array({rule})));
}

ApiResources pods_and_namespaces() {
  return {.entries = {{.resource = resources::pods(), .subresources = {"exec"}},
                      {.resource = resources::namespaces()}}};
}

TEST(KyvernoValidation, SaysWhatKyvernoSays) {
  const Value cases =
      parse_yaml(read_file("apps/policy/serve/tests/validation_cases.yaml").value()).value();
  ASSERT_GT(cases.size(), 30U);
  for (const Value& each : cases.items()) {
    const KyvernoVerdict verdict = validate_as_kyverno(policy_for(each), pods_and_namespaces());
    const std::string said = verdict.refusal.empty() ? join(verdict.warnings, "") : verdict.refusal;
    EXPECT_TRUE(each.contains("says") ? said.contains(each["says"].as_string()) : said.empty())
        << to_json(each) << "\n"
        << said;
  }
}

TEST(KyvernoValidation, RefusesOnlyWithTheFlag) {
  const ApiResources api = pods_and_namespaces();
  const LookupResults lookups;
  LookupCluster cluster(api, lookups);
  const Value policy = policy_for(parse_yaml("{spec: {webhookTimeoutSeconds: 31}}").value());
  const AdmissionRequest request{.value = Value::map({{"object", policy}})};
  const std::string cause =
      "spec.webhookTimeoutSeconds: Invalid value: 31: the timeout value must be between 1 and 30 "
      "seconds";
  const AdmissionVerdict lenient = check_policy(request, {}, cluster);
  EXPECT_TRUE(lenient.allowed);
  EXPECT_EQ(lenient.warnings, std::vector{"Kyverno would refuse this: " + cause});
  const AdmissionVerdict strict = check_policy(request, {.kyverno_compat = true}, cluster);
  EXPECT_FALSE(strict.allowed);
  EXPECT_EQ(strict.message, cause);
}

// The refusal, or else the warnings.
std::string told_of(std::string_view yaml, const Settings& settings,
                    const LookupResults& lookups = {}) {
  ApiResources api = pods_and_namespaces();
  api.entries.front().verbs = {"watch"};
  LookupCluster cluster(api, lookups);
  const Value policy = policy_for(parse_yaml(yaml).value());
  const AdmissionVerdict verdict =
      check_policy({.value = Value::map({{"object", policy}})}, settings, cluster);
  return verdict.allowed ? join(verdict.warnings, "\n") : "refused: " + verdict.message;
}

TEST(KyvernoValidation, RefusesACleanupPolicyThatReadsARegistry) {
  EXPECT_EQ(told_of(R"(document: {apiVersion: kyverno.io/v2, kind: ClusterCleanupPolicy, spec: {
    schedule: '@daily', match: {any: [{resources: {kinds: [Pod]}}]},
    context: [{name: a, imageRegistry: {reference: b}}]}})",
                    {.kyverno_compat = true}),
            "refused: spec.context[0]: ImageRegistry is not allowed in CleanUp Policy");
}

TEST(KyvernoValidation, WarnsOfFieldsThatTheKindLacks) {
  LookupResults lookups;
  lookups.looked_up.emplace("/openapi/v3/api/v1", parse_yaml(R"(components: {schemas: {
    io.Pod: {type: object, x-kubernetes-group-version-kind: [{group: '', version: v1, kind: Pod}],
      properties: {spec: {allOf: [{$ref: '#/components/schemas/io.Spec'}]}}},
    io.Spec: {type: object, properties: {overhead: {oneOf: []},
      nested: {type: array, items: {$ref: '#/components/schemas/io.Spec'}}}}}})"));
  EXPECT_EQ(told_of(R"y(rule: {validate: {deny: null, cel: {
    variables: [{name: all, expression: object.spec.nested}],
    expressions: [{expression: "variables.all.all(s, s.overhead.cpu == '1')"},
                  {expression: object.priority > 1}]}}})y",
                    {.kyverno_compat = true}, lookups),
            "spec.rules[0].validate.cel.expressions[1].expression:/v1, Kind=Pod: ERROR: "
            "<input>:1:7: undefined field 'priority'; | object.priority > 1; | ......^;");
}

TEST(KyvernoValidation, TellsOfALookupThatWillFail) {
  const std::string_view calls =
      "rule: {context: [{name: a, apiCall: {service: {url: 'https://a.example/{{b}}'}}}]}";
  EXPECT_TRUE(told_of(calls, {}).ends_with(
      R"(a call to "a.example" will fail: it is not among --allow-service-hosts)"));
  EXPECT_FALSE(told_of(calls, {.service_hosts = {"a.example"}}).contains("will fail"));
  const auto tenants = [](std::string_view expression) {
    return told_of(fmt::format(R"(document: {{apiVersion: policies.kyverno.io/v1,
      kind: NamespacedValidatingPolicy, metadata: {{namespace: a}}, spec: {{
      autogen: {{podControllers: {{controllers: []}}}},
      matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], resources: [pods],
        operations: [CREATE]}}]}}, validations: [{{expression: "{} == 1"}}]}}}})",
                               expression),
                   {.kyverno_compat = true});
  };
  EXPECT_EQ(tenants("object.http.size()"), "");
  EXPECT_EQ(tenants("http.get(object.url)"),
            "refused: spec: Forbidden: http.* is not allowed in namespaced policies");
  EXPECT_EQ(tenants("globalContext.get('a')"),
            "a namespaced policy cannot read the global context, so this one will not be ready");
}

TEST(Assessment, NamesWhatAPolicyCouldNotReachAndWhatWouldBeDoneTwice) {
  const auto assessed = [](std::string_view yaml) {
    return assess({.ns = "kyverno", .documents = {Object(policy_for(parse_yaml(yaml).value()))}},
                  {});
  };
  EXPECT_EQ(join(assessed(R"({document: {kind: Policy, metadata: {namespace: a}},
                 rule: {context: [{name: a, globalReference: {name: b}}]}})")
                     .stops,
                 ""),
            "Policy a/p would not work: a namespaced policy cannot read the global context");
  const Assessment mutating = assessed(R"y(document: {apiVersion: policies.kyverno.io/v1,
    kind: MutatingPolicy, spec: {matchConstraints: {resourceRules: [{resources: [pods]}]},
    variables: [{name: a, expression: "http.get('https://a.example/' + object.kind)"},
                {name: b, expression: "http.get('https://b.' + object.kind)"}],
    mutations: [{patchType: JSONPatch, jsonPatch: {
      expression: "[JSONPatch{op: 'add', path: '/spec/tolerations/-', value: 1}]"}}]}})y");
  EXPECT_EQ(mutating.values["extraArgs"], Value::array({"--allow-service-hosts=a.example:443"}));
  EXPECT_TRUE(join(mutating.stops, "").contains("calls a host that its text does not tell"));
  EXPECT_TRUE(join(mutating.differences, "").contains("appends to a list"));
}

}  // namespace
}  // namespace keelson::policy::serve

#include <gtest/gtest.h>

#include "keelson/value/yaml.h"

#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/engine/kyverno_refusal.h"
#include "apps/policy/engine/policy.h"

namespace keelson::policy {
namespace {

TEST(CelPolicy, IsRefusedByTheFieldAtFault) {
  struct Fault {
    std::string kind;
    std::string spec;
    std::string message;
    std::string_view reason = {};
  };
  const std::vector<Fault> faults = {
      {"AuthorizingPolicy", "", "kind: AuthorizingPolicy is not supported", kUnsupported},
      {"ValidatingPolicy", "validations: [{expression: \"verifyImageSignatures('a', []) > 0\"}]",
       "spec.validations[0].expression: 1:", kBadExpression},
      {"ValidatingPolicy", "validations: [{expression: \"generator.Apply('a', [])\"}]",
       "spec.validations[0].expression: 1:", kBadExpression},
      {"ValidatingPolicy", "variables: [{name: a, expression: variables.a}]",
       "spec.variables[0].expression: 1:1: undeclared reference", kBadExpression},
      {"ValidatingPolicy", "validation: []", "spec.validation: unknown field"},
      {"MutatingPolicy", "mutations: [{patchType: JSONPatch}]",
       "spec.mutations[0].jsonPatch: is required"},
      {"DeletingPolicy", "schedule: daily",
       "spec.schedule: schedule spec in the deletingPolicy is not in proper cron format: "
       "\"daily\""},
      {"DeletingPolicy", "schedule: '@daily', matchConstraints: {}",
       "spec.matchConstraints: Required value: a matchConstraints with at least one resource rule"},
      {"DeletingPolicy",
       "schedule: '@daily', matchConstraints: {resourceRules: [{resources: [pods]}], "
       "excludeResourceRules: [{resourceNames: [keep]}]}",
       "spec.matchConstraints.excludeResourceRules[0]: has no apiGroups"},
  };
  for (const Fault& fault : faults) {
    const Value document =
        parse_yaml(
            "{apiVersion: policies.kyverno.io/v1alpha1, metadata: {name: p}, spec: {"
            "matchConstraints: {resourceRules: [{resources: [pods]}]}, " +
            fault.spec + "}}")
            .value();
    const auto policy = compile_policy(document.with("kind", fault.kind));
    ASSERT_FALSE(policy) << fault.spec;
    EXPECT_TRUE(policy.error().message().starts_with(fault.message)) << policy.error().message();
    EXPECT_EQ(policy.error().reason(), fault.reason) << fault.spec;
  }
}

TEST(CelPolicy, WarnsOfARuleThatMatchesNothing) {
  const auto policy = compile_policy(*parse_yaml(R"(
      {apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: p}, spec: {
       matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods]}]}}})"));
  ASSERT_EQ(policy.value()->warnings.size(), 1U);
  EXPECT_EQ(policy.value()->warnings[0].message(),
            "spec.matchConstraints.resourceRules[0]: has no operations, so it matches nothing");
}

TEST(CelPolicy, WarnsOfWhatKyvernoWouldNotCompile) {
  struct Example {
    std::string kind;
    std::string spec;
    std::string warning;
  };
  const std::vector<Example> examples = {
      {"ValidatingPolicy", "validations: [{expression: object.spec.hostPID}]",
       "spec.validations[0].expression: output is expected to be of type bool, not dyn"},
      {"ValidatingPolicy", "validations: [{expression: 'true', messageExpression: '1'}]",
       "spec.validations[0].messageExpression: output is expected to be of type string, not int"},
      {"ValidatingPolicy",
       "variables: [{name: a, expression: request.name}], validations: [{expression: variables.a > "
       "1}]",
       "spec.validations[0].expression: 1:13: found no matching overload for '_>_' applied to "
       "'(string, int)'"},
      {"ValidatingPolicy", "validations: [{expression: \"request.user == 'a'\"}]",
       "spec.validations[0].expression: 1:9: undefined field 'user'"},
      {"ValidatingPolicy",
       "variables: [{name: a, expression: 'true'}], matchConditions: [{name: a, expression: "
       "variables.a}]",
       "spec.matchConditions[0].expression: 1:11: undefined field 'a'"},
      {"MutatingPolicy",
       "variables: [{name: a, expression: 'true'}], matchConditions: [{name: a, expression: "
       "variables.a}]",
       ""},
      {"MutatingPolicy", "mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[]'}}]",
       "spec.mutations[0].jsonPatch.expression: output is expected to be of type list(JSONPatch)"},
      {"ValidatingPolicy", "variables: [{name: a, expression: \"[1, 'a']\"}]",
       "spec.variables[0].expression: 1:5: expected type 'int' but found 'string'"},
      {"GeneratingPolicy",
       "generate: [{expression: \"generator.Apply('a', [{'a': 1, 'b': 'c'}])\"}]", ""},
      {"NamespacedValidatingPolicy",
       "variables: [{name: a, expression: \"resource.Get('v1', 'pods', 'a')\"}]", ""},
      {"ValidatingPolicy",
       "variables: [{name: a, expression: \"resource.Get('v1', 'pods', 'a')\"}]",
       "spec.variables[0].expression: 1:10: found no matching overload for 'Get'"},
  };
  for (const Example& example : examples) {
    const Value document =
        parse_yaml(
            "{apiVersion: policies.kyverno.io/v1, metadata: {name: p}, spec: {matchConstraints: {"
            "resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], "
            "operations: [CREATE]}]}, " +
            example.spec + "}}")
            .value();
    const auto policy = compile_policy(document.with("kind", example.kind)).value();
    ASSERT_EQ(policy->warnings.size(), example.warning.empty() ? 0U : 1U) << example.spec;
    for (const Error& warning : policy->warnings) {
      EXPECT_TRUE(warning.message().starts_with(example.warning)) << warning.message();
      EXPECT_EQ(warning.reason(), kKyvernoRefuses);
    }
  }
}

}  // namespace
}  // namespace keelson::policy

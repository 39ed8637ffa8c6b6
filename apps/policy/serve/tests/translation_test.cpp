#include "apps/policy/serve/translation/translation.h"

#include <gtest/gtest.h>

#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/compile/compile.h"

namespace keelson::policy::serve {
namespace {

Translation translation_of(const std::string& policy, bool as_kyverno,
                           const std::string& exception = "") {
  const ApiResources api{.entries = {{resources::pods()},
                                     {resources::secrets()},
                                     {resources::config_maps()},
                                     {resources::namespaces()}}};
  Exceptions exceptions;
  if (!exception.empty())
    exceptions.push_back(compile_exception(parse_yaml(exception).value()).value());
  return translate(*compile_policy(parse_yaml(policy).value()).value(),
                   {api, exceptions, as_kyverno});
}

std::string generating_rule(std::string_view fields) {
  return fmt::format(R"({{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: p}},
    spec: {{rules: [{{name: r, {}, validate: {{failureAction: Enforce,
      cel: {{generate: true, expressions: [{{expression: 'false'}}]}}}}}}]}}}})",
                     fields);
}

std::string generating_cel_policy(std::string_view kind, std::string_view fields) {
  return fmt::format(R"({{apiVersion: policies.kyverno.io/v1, kind: {}, metadata: {{name: p}},
    spec: {{{}, matchConstraints: {{objectSelector: {{matchLabels: {{a: b}}}}, resourceRules: [
      {{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]}}}}}})",
                     kind, fields);
}

TEST(Translation, AClusterPolicysFiltersAndExceptionsBecomeConstraints) {
  const Translation made = translation_of(
      generating_rule("match: {any: [{resources: {kinds: [Secret, ConfigMap], operations: [CREATE],"
                      " namespaces: [shop]}}]}"),
      false, R"({apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: e}, spec: {
        exceptions: [{policyName: p, ruleNames: [r]}],
        match: {any: [{resources: {kinds: [Secret], names: [tool]}}]}}})");
  ASSERT_EQ(made.refusal, "");
  EXPECT_TRUE(made.is_complete);
  const Value& constraints = made.spec["matchConstraints"];
  ASSERT_EQ(constraints["resourceRules"].size(), 1U);
  EXPECT_EQ(constraints["resourceRules"].items()[0]["resources"],
            Value::array({"configmaps", "secrets"}));
  EXPECT_TRUE(to_json(constraints["namespaceSelector"]).contains(R"("values":["shop"])"));
  EXPECT_TRUE(to_json(constraints["excludeResourceRules"]).contains(R"("resourceNames":["tool"])"));
  EXPECT_EQ(made.binding_spec["policyName"], "cpol-p");
  EXPECT_EQ(made.binding_spec["validationActions"], Value::array({"Deny"}));
}

TEST(Translation, DeclinesWhatKyvernoDeclines) {
  for (const auto& [fields, why] : std::initializer_list<std::pair<const char*, const char*>>{
           {"match: {any: [{resources: {kinds: [Secret], names: ['a*']}}]}", "wildcards"},
           {"match: {any: [{resources: {kinds: [Secret]}, clusterRoles: [a]}]}", "Roles"},
           {"match: {all: [{resources: {kinds: [Secret]}}, {resources: {names: [a]}}]}", "'all'"},
           {"match: {any: [{resources: {kinds: [Widget]}}]}", "no unique match"}}) {
    EXPECT_TRUE(translation_of(generating_rule(fields), true).refusal.contains(why)) << fields;
  }
}

TEST(Translation, WhatKyvernoTranslatesLooselyStaysWithTheWebhook) {
  const std::string secrets =
      "match: {any: [{resources: {kinds: [Secret], operations: [CREATE]}}]}";
  for (const std::string& fields :
       {secrets + ", exclude: {any: [{resources: {namespaces: [shop]}}]}",
        secrets + ", preconditions: {all: [{key: a, operator: Equals, value: b}]}"}) {
    const Translation kyvernos = translation_of(generating_rule(fields), true);
    EXPECT_EQ(kyvernos.refusal, "");
    EXPECT_FALSE(kyvernos.is_complete);
    EXPECT_TRUE(translation_of(generating_rule(fields), false).refusal.contains("no way"));
  }
  EXPECT_FALSE(translation_of(generating_rule("match: {any: [{resources: {kinds: [Pod]}}]}"), true)
                   .is_complete);
}

TEST(Translation, TheCelKindsKeepTheirSelectorsAndNegateExceptions) {
  const auto exception = [](std::string_view kind) {
    return fmt::format(R"({{apiVersion: policies.kyverno.io/v1, kind: PolicyException,
      metadata: {{name: e}}, spec: {{policyRefs: [{{name: p, kind: {}}}],
      matchConditions: [{{name: c, expression: 'true'}}]}}}})",
                       kind);
  };
  for (const auto& [kind, fields] : std::initializer_list<std::pair<const char*, const char*>>{
           {"ValidatingPolicy",
            "autogen: {validatingAdmissionPolicy: {enabled: true}},"
            "validations: [{expression: 'false'}]"},
           {"MutatingPolicy",
            "autogen: {mutatingAdmissionPolicy: {enabled: true}},"
            "mutations: [{patchType: JSONPatch, jsonPatch: {expression: "
            "\"[JSONPatch{op: 'remove', path: '/a'}]\"}}]"}}) {
    const Translation made =
        translation_of(generating_cel_policy(kind, fields), false, exception(kind));
    ASSERT_EQ(made.refusal, "") << kind;
    EXPECT_EQ(to_json(made.spec["matchConditions"]),
              R"json([{"expression":"!(true)","name":"c"}])json");
    EXPECT_EQ(made.spec.at({"matchConstraints", "objectSelector", "matchLabels", "a"}), "b");
  }
}

}  // namespace
}  // namespace keelson::policy::serve

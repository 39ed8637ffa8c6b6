#include "apps/policy/serve/status/statuses.h"

#include <gtest/gtest.h>

#include "keelson/api/schema.h"
#include "keelson/value/yaml.h"

namespace keelson::policy::serve {
namespace {

Object stored_policy(std::string_view yaml) {
  return Object(parse_yaml(yaml).value())
      .with({"metadata", "uid"}, "u")
      .with({"metadata", "generation"}, 1);
}

Plan status_plan(const Object& policy, std::vector<Need> lacking = {}, Value memory = {}) {
  Health health;
  health.policies["u"] = std::make_shared<const PolicyHealth>(
      PolicyHealth{.entry = compile_entry(policy), .lacking = std::move(lacking), .revision = 1});
  View view = View::of({}, {}, std::move(memory));
  return plan_policy_status(policy, view, Published<Health>(health)).value();
}

Value written_status(const Plan& plan) { return plan.writes().at(0).patch["status"]; }

constexpr std::string_view kClassicForPods = R"(
{apiVersion: kyverno.io/v1, kind: ClusterPolicy, spec: {rules: [{name: r,
   match: {any: [{resources: {kinds: [Pod]}}]}, validate: {pattern: {spec: {a: b}}}}]},
 metadata: {name: p, annotations: {pod-policies.kyverno.io/autogen-controllers: Deployment}}})";

constexpr std::string_view kMutatingForPods = R"(
{apiVersion: policies.kyverno.io/v1, kind: MutatingPolicy, metadata: {name: p}, spec: {
  autogen: {podControllers: {controllers: [statefulsets, deployments]}},
  matchConstraints: {resourceRules: [
    {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
  mutations: [{patchType: ApplyConfiguration,
               applyConfiguration: {expression: "Object{spec: Object.spec{hostPID: false}}"}}]}})";

TEST(Statuses, AClassicPolicyShowsItsRules) {
  const Value status = written_status(status_plan(stored_policy(kClassicForPods)));
  EXPECT_EQ(status.without("conditions"), parse_yaml(R"({
    rulecount: {validate: 1, mutate: 0, generate: 0, verifyimages: 0},
    validatingadmissionpolicy: {generated: false, message: ""},
    autogen: {rules: [{name: autogen-r,
      match: {any: [{resources: {kinds: [apps/v1/Deployment]}}], resources: {}},
      validate: {pattern: {spec: {template: {spec: {a: b}}}}}}]}})")
                                              .value());
}

TEST(Statuses, ACelPolicyShowsItsControllers) {
  const Value status = written_status(status_plan(stored_policy(kMutatingForPods)));
  const Value& config = status.at({"autogen", "configs", "defaults"});
  EXPECT_EQ(config["targets"][1]["kind"], "StatefulSet");
  EXPECT_EQ(config["spec"]["matchConstraints"]["resourceRules"].size(), 1);
  EXPECT_EQ(config["spec"]["mutations"][std::size_t{0}]["applyConfiguration"]["expression"],
            "Object{spec: Object.spec{template: Object.spec.template{"
            "spec: Object.spec.template.spec{hostPID: false}}}}");
  EXPECT_EQ(status.at({"conditionStatus", "ready"}), true);
  EXPECT_EQ(status["generated"], false);
}

TEST(Statuses, WhatKyvernoWroteIsLeftAlone) {
  const Object policy = stored_policy(kMutatingForPods);
  const Value pruned = written_status(status_plan(policy)).without("conditions");
  EXPECT_TRUE(status_plan(policy.with({"status"}, pruned.with("generated", true))).empty());

  const Object classic = stored_policy(kClassicForPods);
  const Value status = written_status(status_plan(classic));
  const Value ready = status["conditions"][std::size_t{0}];
  const auto with_ready = [&](const Value& condition) {
    return classic.with({"status"}, status.with("conditions", Value::array({condition})));
  };
  EXPECT_TRUE(status_plan(with_ready(ready.without("observedGeneration"))).empty());
  EXPECT_FALSE(status_plan(with_ready(ready.with("observedGeneration", 0))).empty());
}

TEST(Statuses, AnotherWriterIsNotUndoneAtOnce) {
  const Object policy = stored_policy(kClassicForPods);
  const Plan again = status_plan(policy, {}, status_plan(policy).memory().value_or(Value()));
  EXPECT_TRUE(again.writes().empty());
  EXPECT_TRUE(again.requeue_delay());
}

TEST(Statuses, ALackingRightIsNamed) {
  const Plan plan = status_plan(stored_policy(kMutatingForPods),
                                {{{.resource = "secrets", .ns = "a", .verb = "get"}, "v1"}});
  const Value status = written_status(plan)["conditionStatus"];
  EXPECT_EQ(status["ready"], false);
  EXPECT_EQ(status["conditions"][1]["message"],
            "Policy is not ready for reporting, missing permissions: get /v1, Resource=secrets: .");
  EXPECT_TRUE(plan.events().at(0).message.ends_with(R"(get secrets in namespace "a")"));
}

std::string rules_needs(std::string_view yaml) {
  ApiResources api;
  for (const std::string_view name : {"secrets", "configmaps", "namespaces", "deployments"}) {
    api.entries.push_back({.resource = find_builtin_name(name)->resource(), .verbs = {"watch"}});
  }
  const PolicySet::Entry entry = compile_entry(stored_policy(yaml));
  if (!entry.policy) return entry.problem;
  return describe_needs(needs_of(*entry.policy, api, {}), Need::Purpose::rules);
}

TEST(Rights, ComeFromTriggersTargetsAndLookups) {
  EXPECT_EQ(rules_needs(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p},
    spec: {rules: [{name: r, match: {resources: {kinds: [Namespace]}},
      context: [{name: a, configMap: {namespace: b, name: c}},
                {name: b, apiCall: {urlPath: "/apis/apps/v1/namespaces/{{ a.data.ns }}/deployments"}},
                {name: c, apiCall: {urlPath: /api/v1/secrets, default: {}}}],
      mutate: {patchStrategicMerge: {data: {}},
               targets: [{apiVersion: v1, kind: Secret, namespace: d, name: "{{ a.data.v }}"}]}}]}})"),
            R"(get configmaps named "c" in namespace "b"; list deployments.apps; )"
            R"(get, list, watch namespaces; get, patch secrets in namespace "d")");
  EXPECT_EQ(rules_needs(R"y({apiVersion: policies.kyverno.io/v1, kind: NamespacedValidatingPolicy,
    metadata: {name: p, namespace: a}, spec: {matchConstraints: {resourceRules: [
      {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]},
    validations: [{expression: "resource.List('apps/v1', 'deployments', 'a').items.size() > 0"}]}})y"),
            R"(list deployments.apps in namespace "a")");
}

}  // namespace
}  // namespace keelson::policy::serve

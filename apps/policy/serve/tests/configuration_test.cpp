// Kyverno's ConfigMap and --kyverno-compat, in reviews, webhooks and Events.

#include <gtest/gtest.h>

#include <algorithm>

#include "keelson/api/schema.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/serve/admission/review.h"
#include "apps/policy/serve/admission/webhook_settings.h"
#include "apps/policy/serve/background/background_rules.h"
#include "apps/policy/serve/background/result_events.h"
#include "apps/policy/serve/background/targets.h"

namespace keelson::policy::serve {
namespace {

constexpr std::string_view kDenyAll =
    "validate: {failureAction: Enforce, message: never, deny: {}}";

Value object_of(std::string_view api_version, std::string_view kind, std::string_view ns = "a") {
  return Object::make(guess_resource(api_version, kind), ns, "x")
      .with({"spec", "template", "spec", "hostname"}, "h")
      .value();
}

class Configured : public ::testing::Test {
 protected:
  Configured() {
    ApiResources api;
    for (const Resource& resource : {resources::pods(), guess_resource("apps/v1", "ReplicaSet")}) {
      api.entries.push_back({.resource = resource});
    }
    policy_set_.api = std::make_shared<const ApiResources>(std::move(api));
  }

  void configure(std::string_view data) {
    policy_set_.configuration =
        std::make_shared<const Configuration>(Configuration::of(parse_yaml(data).value()));
  }

  void add_policy(std::string_view name, std::string_view kind, std::string_view body,
                  std::string_view spec = "") {
    const std::string text = fmt::format(
        "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: {}}}, spec: {{{} "
        "rules: [{{name: r, match: {{resources: {{kinds: ['{}']}}}}, {}}}]}}}}",
        name, spec, kind, body);
    policy_set_.entries.push_back(compile_entry(Object(parse_yaml(text).value())));
    ASSERT_EQ(policy_set_.entries.back().problem, "");
  }

  // One of the CEL kinds, for the creation of Pods.
  void add_cel_policy(std::string_view kind, std::string_view spec) {
    const std::string text = fmt::format(
        "{{apiVersion: policies.kyverno.io/v1, kind: {}, metadata: {{name: p}}, spec: {{{}, "
        "matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], resources: "
        "[pods], operations: [CREATE]}}]}}}}}}",
        kind, spec);
    policy_set_.entries.push_back(compile_entry(Object(parse_yaml(text).value())));
    ASSERT_EQ(policy_set_.entries.back().problem, "");
  }

  Decision review(const Value& object, const WebhookRoute& route = {}, Requester requester = {}) {
    Review review{.policy_set = std::make_shared<const PolicySet>(policy_set_),
                  .settings = std::make_shared<const Settings>(settings_),
                  .route = route,
                  .request = creation_of(object),
                  .lookups = lookups_,
                  .is_own = is_own_};
    review.request.requester = std::move(requester);
    review.filtered = filter_request(review.request, route, *policy_set_.configuration);
    return decide(review);
  }

  // The names of the policies that judge it.
  std::string judges_of(const Value& object, const WebhookRoute& route = {},
                        Requester requester = {}) {
    std::vector<std::string> names;
    for (const PolicyResult& result : review(object, route, std::move(requester)).results) {
      names.push_back(result.policy->name);
    }
    return join(names, " ");
  }

  Webhook webhook_named(std::string_view name) const {
    const std::vector<Webhook> webhooks = webhooks_for(policy_set_, settings_);
    const auto found = std::ranges::find(webhooks, name, &Webhook::name);
    EXPECT_NE(found, webhooks.end()) << name;
    return found != webhooks.end() ? *found : Webhook();
  }

  // One line for each Event of a scan.
  std::vector<std::string> scan_events(const Value& object) {
    std::vector<std::string> lines;
    const ResultEvents events{Object(object), &policy_set_, &settings_};
    for (const PolicyResult& result : review(object).results) {
      for (const Event& event : events.of_scan(result)) {
        lines.push_back(fmt::format("{}|{}|{}|{}|{}", event.source, event.about.kind(),
                                    event.related ? event.related->kind() : "", event.reason,
                                    event.message));
      }
    }
    return lines;
  }

  PolicySet policy_set_;
  Settings settings_{.ns = "keelson"};
  LookupResults lookups_;
  bool is_own_ = false;
};

TEST_F(Configured, WithoutAConfigMapTheChartsFiltersHoldOnlyForImplicitRules) {
  add_policy("pods", "Pod", kDenyAll);
  add_policy("all", "*", kDenyAll);
  add_policy("named", "ReplicaSet", kDenyAll);
  EXPECT_EQ(judges_of(object_of("apps/v1", "ReplicaSet")), "named");
  EXPECT_EQ(judges_of(object_of("apps/v1", "Deployment")), "pods all");
  EXPECT_EQ(judges_of(object_of("v1", "Pod", "kube-public")), "pods");

  configure("{}");
  EXPECT_EQ(judges_of(object_of("apps/v1", "ReplicaSet")), "pods all named");
  configure("{resourceFilters: '[ReplicaSet,*,*]'}");
  EXPECT_EQ(judges_of(object_of("apps/v1", "ReplicaSet")), "");
}

TEST_F(Configured, APodsMutationLeavesAControlledReplicaSetAloneWhateverTheFilters) {
  add_policy("pods", "Pod", "mutate: {patchStrategicMerge: {spec: {hostIPC: false}}}");
  configure("{}");
  const Value set = object_of("apps/v1", "ReplicaSet");
  const Value owners = parse_yaml("[{kind: Deployment, name: d, controller: true}]").value();
  EXPECT_EQ(judges_of(set, {.mutating = true}), "pods");
  EXPECT_EQ(judges_of(set.with({"metadata", "ownerReferences"}, owners), {.mutating = true}), "");
}

TEST_F(Configured, FiltersNameKindsSubresourcesNamespacesAndNames) {
  configure("{resourceFilters: '[Pod/exec,a,*] [*/*,b-?,*][v1/ConfigMap,*,x*] [Secret,a]'}");
  const auto is_filtered = [&](std::string_view kind, std::string_view subresource,
                               std::string_view ns, std::string_view name) {
    return policy_set_.configuration->filtered(guess_resource("v1", kind), subresource, ns, name) ==
           Filtered::all_rules;
  };
  EXPECT_TRUE(is_filtered("Pod", "exec", "a", "p"));
  EXPECT_FALSE(is_filtered("Pod", "", "a", "p"));
  EXPECT_TRUE(is_filtered("Pod", "", "b-1", "p"));
  EXPECT_TRUE(is_filtered("Namespace", "", "", "b-1"));
  EXPECT_FALSE(is_filtered("Namespace", "", "", "b-10"));
  EXPECT_TRUE(is_filtered("ConfigMap", "", "c", "xy"));
  EXPECT_FALSE(is_filtered("ConfigMap", "", "c", "y"));
  EXPECT_FALSE(is_filtered("Secret", "", "a", "s"));
}

TEST_F(Configured, AnIncludedRequesterIsReviewedDespiteAnExclusion) {
  add_policy("pods", "Pod", kDenyAll);
  configure("{excludeGroups: 'ops-*', excludeUsernames: '! eve', excludeClusterRoles: view}");
  const Value pod = object_of("v1", "Pod");
  const auto user = [](std::string_view yaml) { return Requester{parse_yaml(yaml).value()}; };
  EXPECT_EQ(judges_of(pod, {}, user("{username: bob, groups: [dev]}")), "pods");
  EXPECT_EQ(judges_of(pod, {}, user("{username: bob, groups: [ops-1]}")), "");
  EXPECT_EQ(judges_of(pod, {}, user("{username: eve, groups: [ops-1]}")), "pods");
  EXPECT_EQ(judges_of(pod, {}, {.cluster_roles = {"view"}}), "");
}

TEST_F(Configured, AnImageWithoutARegistryGetsTheDefaultOne) {
  add_policy("p", "Pod", R"(validate: {failureAction: Enforce, deny: {},
    message: "{{images.containers.c.reference}} {{image_normalize('db')}}"})");
  const Value pod = object_of("v1", "Pod")
                        .with("spec", parse_yaml("containers: [{name: c, image: web}]").value());
  const auto references = [&] { return review(pod).results.at(0).rules.at(0).message; };
  EXPECT_EQ(references(), "docker.io/web:latest docker.io/db:latest");
  configure("{defaultRegistry: mirror.example/hub}");
  EXPECT_EQ(references(), "mirror.example/hub/web:latest mirror.example/hub/db:latest");
  configure("{enableDefaultRegistryMutation: 'false'}");
  EXPECT_EQ(references(), "web:latest db:latest");
}

TEST_F(Configured, ABadValueIsNamedAndExemptsNothing) {
  configure(R"({resourceFilters: '[*,*,*,*] [Node,*,*]', generateSuccessEvents: maybe,
    webhooks: '{"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "Near"}]}}',
    matchConditions: '[{"name": "a"}]', defaultRegistry: 'a b', resourceFilter: '[*,*,*]'})");
  const Configuration& configuration = *policy_set_.configuration;
  std::vector<std::string> keys;
  for (const std::string& problem : configuration.problems) {
    keys.push_back(problem.substr(0, problem.find(':')));
  }
  std::ranges::sort(keys);
  EXPECT_EQ(join(keys, " "),
            "defaultRegistry generateSuccessEvents matchConditions resourceFilter resourceFilters "
            "webhooks");
  EXPECT_EQ(configuration.filters.size(), 1U);
  EXPECT_TRUE(configuration.namespace_selector.is_null());
  EXPECT_TRUE(configuration.match_conditions.is_null());
  EXPECT_EQ(configuration.default_registry, "docker.io");
}

TEST_F(Configured, AClusterPolicysConditionsGoToAWebhookOfItsOwn) {
  add_policy("plain", "Pod", kDenyAll);
  EXPECT_EQ(webhook_named("validate.kyverno.svc-fail").path, "/validate/fail");
  add_policy("picky", "Pod", kDenyAll,
             "webhookConfiguration: {matchConditions: [{name: a, expression: '1 < 2'}]},");
  configure(R"({matchConditions: '[{"name": "a", "expression": "3 < 4"}]'})");
  const Webhook shared = webhook_named("validate.kyverno.svc-fail");
  const Webhook own = webhook_named("validate.kyverno.svc-fail-finegrained-picky");
  const auto has = [](const Webhook& webhook, std::string_view expression) {
    return mentions(webhook.fields["matchConditions"], {expression});
  };
  EXPECT_TRUE(has(shared, "3 < 4") && !has(shared, "1 < 2"));
  EXPECT_TRUE(has(own, "1 < 2") && !has(own, "3 < 4"));

  const Value pod = object_of("v1", "Pod");
  EXPECT_EQ(judges_of(pod, WebhookRoute::at(shared.path).value()), "plain");
  EXPECT_EQ(judges_of(pod, WebhookRoute::at("/prefix" + own.path).value()), "picky");
  // The path that is registered while no policy has conditions.
  EXPECT_EQ(judges_of(pod, WebhookRoute::at("/validate/fail").value()), "plain picky");

  const std::vector<Webhook> first_retry = plainer_webhooks({shared, own}).front();
  EXPECT_TRUE(has(first_retry[0], "3 < 4") && !has(first_retry[1], "1 < 2"));
}

TEST_F(Configured, ALongRefusalStaysOnOneLineWithTheFlag) {
  const std::string message = join(std::vector<std::string>(40, "never"), " ");
  add_policy("p", "Pod", "validate: {failureAction: Enforce, deny: {}, message: " + message + "}");
  EXPECT_FALSE(review(object_of("v1", "Pod")).verdict.message.contains(message));
  settings_.kyverno_compat = true;
  EXPECT_TRUE(review(object_of("v1", "Pod")).verdict.message.ends_with("  r: " + message + "\n"));
}

TEST_F(Configured, EventsHaveKyvernosNamesOnlyWithTheFlag) {
  add_policy("p", "*", kDenyAll);
  configure("{}");
  const Value pod = object_of("v1", "Pod");
  using Lines = std::vector<std::string>;
  EXPECT_EQ(scan_events(pod), Lines{"|Pod||PolicyViolation|policy p/r fail: never"});
  settings_.kyverno_compat = true;
  EXPECT_EQ(scan_events(pod),
            (Lines{"kyverno-scan|Pod||PolicyViolation|policy p/r fail: never",
                   "kyverno-scan|ClusterPolicy|Pod|PolicyViolation|Pod a/x: [r] fail; never"}));
  EXPECT_EQ(scan_events(object_of("v1", "Event")), Lines());
  const Lines of_secret = scan_events(object_of("v1", "Secret"));
  EXPECT_EQ(of_secret.size(), 2U);
  EXPECT_FALSE(join(of_secret, "").contains("never"));
  settings_.omitted_events = {"PolicyViolation"};
  EXPECT_EQ(scan_events(pod), Lines());
}

TEST_F(Configured, AFilteredObjectTriggersNoBackgroundRule) {
  add_policy("p", "Pod",
             "generate: {apiVersion: v1, kind: Secret, namespace: a, name: b, data: {}}");
  configure("{resourceFilters: '[Pod,vendor-*,*]'}");
  const Policy& policy = *policy_set_.entries.front().policy;
  RuleBinding binding{.policy = &policy,
                      .rule = policy.rules.front().get(),
                      .trigger = resources::pods(),
                      .is_watched = true,
                      .target_specs = std::make_shared<const TargetSpecsByRule>()};
  binding.policy_set = &policy_set_;
  EXPECT_TRUE(binding.concerns(Object(object_of("v1", "Pod")), settings_));
  EXPECT_FALSE(binding.concerns(Object(object_of("v1", "Pod", "vendor-a")), settings_));
}

TEST_F(Configured, EventsAreWatchedInOneGroupAndKeelsonsOwnAreKnown) {
  const ApiResources api{
      .entries = {{.resource = resources::events(), .verbs = {"watch"}},
                  {.resource = guess_resource("events.k8s.io/v1", "Event"), .verbs = {"watch"}}}};
  EXPECT_EQ(watchable(api, {.kind = "Event"}).size(), 1U);
  const Value event = object_of("v1", "Event");
  EXPECT_TRUE(is_own_event(Object(event.with("reportingComponent", "keelson-policy"))));
  EXPECT_FALSE(is_own_event(Object(event.with("reportingComponent", "kubelet"))));
}

TEST_F(Configured, ASuccessIsToldOnlyIfItsActionIsAskedFor) {
  add_policy("p", "Pod", "validate: {failureAction: Enforce, pattern: {kind: Pod}}");
  const Value pod = object_of("v1", "Pod");
  EXPECT_EQ(join(scan_events(pod), ""), "");
  configure("{generateSuccessEvents: 'true'}");
  EXPECT_EQ(join(scan_events(pod), ""), "|ClusterPolicy|Pod|PolicyApplied|Pod a/x: pass");
  configure("{generateSuccessEvents: 'true', successEventActions: Resource Mutated}");
  EXPECT_EQ(join(scan_events(pod), ""), "");
}

TEST_F(Configured, AFailedMutationIsRefusedInKyvernosWordsWithTheFlag) {
  add_policy("p", "Pod", "mutate: {patchStrategicMerge: {spec: {a: '{{request.object.none}}'}}}");
  const auto refusal = [&] {
    return review(object_of("v1", "Pod"), {.mutating = true}).verdict.message;
  };
  EXPECT_TRUE(refusal().contains("was blocked due to")) << refusal();
  settings_.kyverno_compat = true;
  EXPECT_TRUE(refusal().starts_with("mutation policy p error: failed to apply policy p rules [r: "))
      << refusal();
}

TEST_F(Configured, AValidatingPolicysErrorDeniesWithTheFlagUnlessALookupWasLate) {
  add_cel_policy("ValidatingPolicy",
                 "failurePolicy: Ignore, validations: [{expression: object.team == 'a'}]");
  const auto verdict = [&] { return review(object_of("v1", "Pod"), {.fail_open = true}).verdict; };
  EXPECT_TRUE(verdict().allowed);
  settings_.kyverno_compat = true;
  EXPECT_EQ(verdict().message, "Policy p error: error: no such key: team");
  lookups_.looked_up.emplace("/slow", too_late());
  EXPECT_TRUE(verdict().allowed);
}

TEST_F(Configured, EmitWarningTellsOfAPassWithTheFlag) {
  add_policy("p", "Pod", "validate: {failureAction: Enforce, pattern: {kind: Pod}}",
             "emitWarning: true,");
  const auto warnings = [&] { return join(review(object_of("v1", "Pod")).verdict.warnings, ""); };
  EXPECT_EQ(warnings(), "");
  settings_.kyverno_compat = true;
  EXPECT_EQ(warnings(), "policy p.r: validation rule 'r' passed.");
}

TEST_F(Configured, AMutatingPolicyLeavesKeelsonsWritesAloneWithTheFlag) {
  add_cel_policy("MutatingPolicy", "mutations: []");
  const auto judges = [&] { return judges_of(object_of("v1", "Pod"), {.mutating = true}); };
  is_own_ = true;
  EXPECT_EQ(judges(), "p");
  settings_.kyverno_compat = true;
  EXPECT_EQ(judges(), "");
  add_cel_policy("MutatingPolicy", "mutations: [], evaluation: {skipBackgroundRequests: false}");
  EXPECT_EQ(judges(), "p");
}

TEST_F(Configured, AMutatingPolicyLeavesAFilteredTargetAlone) {
  add_cel_policy("MutatingPolicy", R"y(evaluation: {mutateExisting: {enabled: true}},
    targetMatchConstraints: {expression: "{'apiVersion': dyn('v1'), 'kind': dyn('Secret'),
      'metadata': dyn({'name': 's', 'namespace': 'vendor'})}"},
    mutations: [{patchType: JSONPatch,
                 jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/type', value: 'x'}]"}}])y");
  const auto patches = [&] {
    const Policy& policy = *policy_set_.entries.front().policy;
    LookupCluster cluster(*policy_set_.api, lookups_);
    return run_rule(policy, *policy.rules.front(), creation_of(object_of("v1", "Pod")), policy_set_,
                    settings_, cluster)
        .value()
        .size();
  };
  EXPECT_EQ(patches(), 1U);
  configure("{resourceFilters: '[*/*,vendor,*]'}");
  EXPECT_EQ(patches(), 0U);
}

TEST_F(Configured, ACelPolicysConditionsGoToAWebhookOfItsOwnUnderTheFlag) {
  for (const char* ns : {"a", "b"}) {
    policy_set_.entries.push_back(compile_entry(Object(parse_yaml(R"(
      {apiVersion: policies.kyverno.io/v1, kind: NamespacedValidatingPolicy, metadata: {name: p},
       spec: {validations: [{expression: 'false'}], autogen: {podControllers: {controllers: []}},
         matchConditions: [{name: a, expression: '1 < 2'}, {name: b, expression: "md5('') != ''"}],
         matchConstraints: {resourceRules: [
           {apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}}})")
                                                           .value()
                                                           .with({"metadata", "namespace"}, ns))));
  }
  const Value pod = object_of("v1", "Pod");
  const auto judges_at = [&](const Webhook& webhook) {
    return judges_of(pod, WebhookRoute::at(webhook.path).value());
  };
  EXPECT_EQ(judges_at(webhook_named("validate.kyverno.svc-fail")), "p");

  settings_.kyverno_compat = true;
  const Webhook own = webhook_named("nvpol.validate.kyverno.svc-fail-finegrained-a.p");
  EXPECT_TRUE(mentions(own.fields["matchConditions"], {"1 < 2"}));
  EXPECT_FALSE(mentions(own.fields["matchConditions"], {"md5"}));
  EXPECT_EQ(own.fields.at({"namespaceSelector", "matchLabels", "kubernetes.io/metadata.name"}),
            "a");
  EXPECT_EQ(judges_at(own), "p");
  EXPECT_EQ(judges_at(webhook_named("nvpol.validate.kyverno.svc-fail-finegrained-b.p")), "");
  EXPECT_EQ(judges_of(pod, {.group = "nvpol"}), "");

  // A tenant who writes too many shares one webhook, and the others keep theirs.
  const Object model = policy_set_.entries.front().object;
  const std::size_t before = webhooks_for(policy_set_, settings_).size();
  std::string names = "p";
  for (int i = 0; i < 30; ++i) {
    const std::string name = fmt::format("p{}", i);
    policy_set_.entries.push_back(compile_entry(model.with({"metadata", "name"}, name)));
    names += " " + name;
  }
  EXPECT_EQ(webhooks_for(policy_set_, settings_).size(), before);
  const Webhook common = webhook_named("tenants-nvpol.validate.kyverno.svc-fail");
  EXPECT_EQ(judges_at(common), names);
  EXPECT_TRUE(mentions(common.fields["matchConditions"], {R"(request.namespace in ["a"])"}));
  for (int i = 0; i < 200; ++i) {
    policy_set_.entries.push_back(
        compile_entry(model.with({"metadata", "namespace"}, fmt::format("n{}", i))));
  }
  EXPECT_EQ(webhooks_for(policy_set_, settings_).size(), before - 1);
}

}  // namespace
}  // namespace keelson::policy::serve

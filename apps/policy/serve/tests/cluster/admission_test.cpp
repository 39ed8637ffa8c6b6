#include <algorithm>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/testing/http.h"
#include "keelson/testing/relay.h"
#include "keelson/value/json.h"

#include "apps/policy/serve/tests/cluster/cluster.h"

namespace keelson::policy::serve {
namespace {

std::string pod_in(std::string_view ns, std::string_view name, std::string_view labels = "{}") {
  return fmt::format(
      "{{apiVersion: v1, kind: Pod, metadata: {{namespace: {}, name: {}, labels: {}}}, spec: "
      "{{containers: [{{name: c, image: web}}]}}}}",
      ns, name, labels);
}

// `settings` are further fields of its spec, and `body` of its one rule.
std::string pod_policy(std::string_view name, std::string_view settings, std::string_view body) {
  return fmt::format(
      "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: {0}}}, spec: {{{1} "
      "rules: [{{name: check, match: {{resources: {{kinds: [Pod], namespaces: [{0}, "
      "kube-system]}}}}, {2}}}]}}}}",
      name, settings, body);
}

constexpr std::string_view kEnforce = "validationFailureAction: Enforce,";
constexpr std::string_view kNeedsTeam =
    "validate: {message: needs a team, pattern: {metadata: {labels: {team: '?*'}}}}";
constexpr std::string_view kDry = "?dryRun=All";

TEST_F(Serve, RefusesWithKyvernosMessageUnlessExceptedOrExempt) {
  create_namespace("strict");
  install(pod_policy("strict", kEnforce, kNeedsTeam));
  EXPECT_SOON(!try_create(pod_in("strict", "web"), kDry).ok());
  EXPECT_TRUE(
      message_of(try_create(pod_in("strict", "web")))
          .starts_with("admission webhook \"validate.kyverno.svc-fail\" denied the request: "
                       "\n\nresource Pod/strict/web was blocked due to the following "
                       "policies \n\nstrict:\n  check: 'validation error: needs a team."))
      << message_of(try_create(pod_in("strict", "web")));
  create(pod_in("strict", "good", "{team: a}"));
  create(pod_in("kube-system", "web"));
  EXPECT_GE(metric("keelson_policy_results_total", {R"(policy="strict")", R"(result="fail")"}), 2);
  EXPECT_SOON(to_json(get("events")).contains("Pod strict/web: [check] fail (blocked)"));

  const std::string webhooks = to_json(get("validatingwebhookconfigurations/keelson-policy"));
  EXPECT_TRUE(webhooks.contains(R"(["pods"])")) << webhooks;
  EXPECT_FALSE(webhooks.contains("configmaps") || webhooks.contains("DELETE")) << webhooks;
  const std::string table = cluster().kubectl({"get", "cpol", "strict"}).value();
  EXPECT_TRUE(table.contains("ADMISSION   BACKGROUND   READY") &&
              table.contains("true        true         True"))
      << table;

  install(R"({apiVersion: kyverno.io/v2, kind: PolicyException,
    metadata: {namespace: strict, name: web},
    spec: {exceptions: [{policyName: strict, ruleNames: [check]}],
           match: {any: [{resources: {kinds: [Pod], names: [web]}}]}}})");
  EXPECT_SOON(try_create(pod_in("strict", "web"), kDry).ok());
  EXPECT_FALSE(try_create(pod_in("strict", "other"), kDry).ok());
}

TEST_F(Serve, MutatesFromConfigMapsCallsGlobalsAndRoles) {
  create_namespace("shaped", "{tier: gold}");
  create_map("shaped", "settings", "{v: first}");
  install(R"({apiVersion: kyverno.io/v2, kind: GlobalContextEntry, metadata: {name: maps},
    spec: {kubernetesResource: {version: v1, resource: configmaps, namespace: shaped},
           projections: [{name: names, jmesPath: "[].metadata.name"}]}})");
  install(pod_policy("shaped", "background: false,", R"(
    context: [{name: map, configMap: {namespace: shaped, name: settings}},
              {name: tier, apiCall: {urlPath: "/api/v1/namespaces/{{request.namespace}}",
                                     jmesPath: metadata.labels.tier}},
              {name: all, globalReference: {name: maps.names}}],
    mutate: {patchStrategicMerge: {metadata: {annotations: {facts:
      "{{map.data.v}} {{tier}} {{all[0]}} {{contains(request.clusterRoles, 'cluster-admin')}}"}}}})"));
  const auto lookups = [] {
    const auto reply = try_create(pod_in("shaped", "web"), kDry, "alice");
    return std::string(reply.body.at({"metadata", "annotations", "facts"}).as_string());
  };
  EXPECT_SOON(lookups() == "first gold settings true") << lookups();
  patch("configmaps/shaped/settings", "{data: {v: second}}");
  EXPECT_SOON(lookups() == "second gold settings true");
  const auto gets = [] {
    return cluster().request_count({R"(verb="GET")", R"(resource="configmaps")"});
  };
  EXPECT_TRUE(testing::eventually([&] {
    const auto before = gets();
    return lookups() == lookups() && gets() == before;
  })) << "the ConfigMap is not read from a watch";
}

TEST_F(Serve, AnErrorFollowsTheFailurePolicy) {
  const auto calling = [](std::string_view url) {
    return fmt::format(
        "context: [{{name: answer, apiCall: {{service: {{url: '{}'}}}}}}], validate: {{deny: "
        "{{conditions: {{all: [{{key: '{{{{answer}}}}', operator: Equals, value: 1}}]}}}}}}",
        url);
  };
  const std::string rule = calling(fmt::format("http://127.0.0.1:{}/", keelson().status_port));
  for (const char* ns : {"closed", "open"}) create_namespace(ns);
  install(pod_policy("closed", kEnforce, rule));
  install(pod_policy("open", std::string(kEnforce) + "failurePolicy: Ignore,", rule));
  EXPECT_SOON(message_of(try_create(pod_in("closed", "web"))).contains("--allow-service-hosts"));
  const std::string warnings = warnings_on(pod_in("open", "web"));
  EXPECT_TRUE(warnings.contains("Warning: policy open.check: ")) << warnings;
}

TEST_F(Serve, AnErrorInAPreconditionRefuses) {
  create_namespace("unsure");
  install(pod_policy("unsure", kEnforce,
                     "preconditions: [{key: '{{request.object.nope}}', operator: Equals, value: "
                     "1}], validate: {deny: {}}"));
  EXPECT_SOON(message_of(try_create(pod_in("unsure", "web"), kDry))
                  .contains("failed to evaluate preconditions"));
}

TEST_F(Serve, MatchConditionsChooseAClassicPolicysRequests) {
  create_namespace("chosen");
  const auto only_for = [](std::string_view user) {
    return fmt::format(
        "webhookConfiguration: {{matchConditions: [{{name: a, expression: "
        "\"request.userInfo.username == '{}' && request.name == 'web'\"}}]}},",
        user);
  };
  install(pod_policy("chosen", std::string(kEnforce) + only_for("admin"), kNeedsTeam));
  EXPECT_SOON(message_of(try_create(pod_in("chosen", "web"), kDry)).contains("needs a team"));
  EXPECT_TRUE(try_create(pod_in("chosen", "other"), kDry).ok());

  install(pod_policy("kept", only_for("admin"),
                     "generate: {apiVersion: v1, kind: ConfigMap, namespace: chosen, name: a, "
                     "synchronize: true, data: {data: {v: a}}}"));
  EXPECT_TRUE(message_of(try_patch("clusterpolicies/kept", "spec: {" + only_for("ann") + "}"))
                  .ends_with("disallowed: matchConditions"));
}

TEST_F(Serve, CallsAnAllowedServiceUnderADeadline) {
  testing::Relay relay(cluster().port());
  stop();
  start({fmt::format("--allow-service-hosts=127.0.0.1:{}", relay.port())});
  create_namespace("calling");
  const Value service =
      Value::map({{"url", fmt::format("https://127.0.0.1:{}/version", relay.port())},
                  {"caBundle", read_file(cluster().authority_file()).value()}});
  install(pod_policy("calling", std::string(kEnforce) + "webhookTimeoutSeconds: 4,",
                     "context: [{name: version, apiCall: {service: " + to_json(service) + R"(}}],
    validate: {message: "major {{version.major}}",
      deny: {conditions: {all: [{key: "{{version.major}}", operator: Equals, value: "1"}]}}})"));
  EXPECT_SOON(message_of(try_create(pod_in("calling", "web"), kDry)).contains("major 1"));
  relay.stall_all();
  EXPECT_SOON(message_of(try_create(pod_in("calling", "web"))).contains("no answer came in time"));
  stop();
}

TEST_F(Serve, AnExceptionCountsOnlyWhereItIsAllowedAndItsAuthorIsTold) {
  const auto exception = [](std::string_view ns, std::string_view pod) {
    return fmt::format(
        "{{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {{namespace: {0}, name: "
        "{1}}}, spec: {{exceptions: [{{policyName: guarded, ruleNames: [check]}}], match: {{any: "
        "[{{resources: {{kinds: [Pod], names: [{1}]}}}}]}}}}}}",
        ns, pod);
  };
  stop();
  start({"--reports=false"});
  create_namespace("guarded");
  EXPECT_TRUE(warnings_on(exception("guarded", "own")).contains("does not count"));
  EXPECT_TRUE(warnings_on(exception("keelson", "granted")).contains("does not count"));
  install(pod_policy("guarded", kEnforce, kNeedsTeam));
  EXPECT_SOON(message_of(try_create(pod_in("guarded", "granted"), kDry)).contains("needs a team"));
  stop();
  start({"--exception-namespaces=keelson"});
  EXPECT_SOON(try_create(pod_in("guarded", "granted"), kDry).ok());
  EXPECT_TRUE(message_of(try_create(pod_in("guarded", "own"), kDry)).contains("needs a team"));
  stop();
}

TEST_F(Serve, ANamespacedPolicyBlocksNothingOutsideItsNamespace) {
  create_namespace("greedy");
  create_namespace("wide");
  install(R"({apiVersion: kyverno.io/v1, kind: Policy, metadata: {namespace: greedy, name: all},
    spec: {validationFailureAction: Enforce, background: false, rules: [{name: all,
      match: {resources: {kinds: ["*", "a//*", Lease, Node]}}, validate: {deny: {}}}]}})");
  install(pod_policy("wide", kEnforce, kNeedsTeam));
  const auto lease = [](std::string_view ns) {
    return fmt::format(
        "{{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {{namespace: {}, name: a}}}}",
        ns);
  };
  EXPECT_SOON(message_of(try_create(pod_in("wide", "web"), kDry)).contains("needs a team"));
  EXPECT_TRUE(message_of(try_create(lease("greedy"))).contains("blocked"));
  stop();
  create(lease("wide"));
  create_map("wide", "free", "{}");
  create_namespace("newcomer");
  create("{apiVersion: v1, kind: Node, metadata: {name: spare}}");
}

TEST_F(Serve, QuotesNoSecretInReportsOrRefusals) {
  create_namespace("hushed");
  create(R"({apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding,
    metadata: {namespace: hushed, name: reader},
    subjects: [{kind: ServiceAccount, namespace: keelson, name: keelson-policy}],
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}})");
  install(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: quoting},
    spec: {background: false, rules: [{name: r, reportProperties: {v: "{{request.object.data.v}}"},
      match: {resources: {kinds: [Secret], namespaces: [hushed]}},
      validate: {message: "{{request.object.data.v}} is weak", deny: {}}}]}})");
  install(pod_policy("hushed", kEnforce, R"x(
    context: [{name: size, apiCall: {urlPath: /api/v1/namespaces/hushed/secrets/key, jmesPath: "abs(data)"}}],
    validate: {deny: {conditions: {all: [{key: "{{size}}", operator: Equals, value: 1}]}}})x"));
  const Value secret = create(
      "{apiVersion: v1, kind: Secret, metadata: {namespace: hushed, name: key}, data: {v: "
      "aHVudGVy}}");
  const std::string report =
      fmt::format("policyreports/hushed/{}", secret.at({"metadata", "uid"}).as_string());
  EXPECT_SOON(exists(report));
  const std::string refusal = message_of(try_create(pod_in("hushed", "web")));
  EXPECT_TRUE(refusal.contains("blocked")) << refusal;
  const std::string told = refusal + to_json(get(report));
  EXPECT_FALSE(told.contains("aHVudGVy")) << told;
}

TEST_F(Serve, RefusesABadPolicyWithTheReason) {
  create_namespace("tenant");
  const auto generating = [](std::string_view kind, std::string_view target) {
    return fmt::format(
        "{{apiVersion: kyverno.io/v1, kind: {}, metadata: {{name: bad{}}}, spec: {{rules: [{{name: "
        "r, match: {{resources: {{kinds: [Pod]}}}}, generate: {{apiVersion: v1, name: x, "
        "{}}}}}]}}}}",
        kind, kind == "Policy" ? ", namespace: tenant" : "", target);
  };
  const std::vector<std::pair<std::string, std::string_view>> cases = {
      {pod_policy("bad", "", "validate: {patern: {}}"), "patern"},
      {pod_policy("bad", "", "verifyImages: [{}]"), "verifyImages"},
      {generating("ClusterPolicy", "kind: ConfigMap, data: {}"), "needs a namespace"},
      {generating("ClusterPolicy", "kind: Secret, namespace: a, data: {}"), "may not list secrets"},
      {generating("Policy", "kind: ConfigMap, namespace: default, data: {}"), "only there"},
      {generating("Policy", "kind: ConfigMap, namespace: tenant, clone: {namespace: a, name: b}"),
       "only there"},
      {"{apiVersion: kyverno.io/v2, kind: GlobalContextEntry, metadata: {name: bad}, spec: {}}",
       "exactly one of"},
  };
  for (const auto& [policy, reason] : cases) {
    const auto reply = try_create(policy, kDry);
    EXPECT_TRUE(message_of(reply).contains(reason)) << policy << "\n" << reply.body;
  }
  EXPECT_TRUE(warnings_on(R"({apiVersion: kyverno.io/v1, kind: Policy,
    metadata: {namespace: keelson, name: idle}, spec: {background: false,
      rules: [{name: r, match: {resources: {kinds: [Pod]}}, validate: {deny: {}}}]}})")
                  .contains("is exempt"));
  remove("policies/keelson/idle");
  install(R"({apiVersion: kyverno.io/v1, kind: Policy, metadata: {namespace: tenant, name: nosy},
    spec: {rules: [{name: r, match: {resources: {kinds: [Pod]}},
      context: [{name: other, configMap: {namespace: keelson, name: keelson-policy-ledger}}],
      mutate: {patchStrategicMerge: {metadata: {annotations: {seen: "{{other.data}}"}}}}}]}})");
  EXPECT_SOON(message_of(try_create(pod_in("tenant", "web"), kDry)).contains("cannot reach"));
  EXPECT_TRUE(try_create(pod_in("default", "web"), kDry).ok());
}

TEST_F(Serve, ReportsScansAndReviewsOnlyWhenTheyChange) {
  create_namespace("audited");
  const Value old = create(pod_in("audited", "old"));
  install(pod_policy("audited", "", kNeedsTeam));
  install(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: asked},
    spec: {background: false, rules: [{name: who,
      match: {resources: {kinds: [Pod], namespaces: [audited], names: [new]}},
      validate: {message: "by {{request.userInfo.username}}", deny: {}}}]}})");
  const Value recent = create(pod_in("audited", "new", "{team: a}"));
  const auto report = [](const Value& pod) {
    return get(fmt::format("policyreports/audited/{}", pod.at({"metadata", "uid"}).as_string()));
  };
  const auto summary = [&](const Value& pod) {
    const Value counts = report(pod)["summary"];
    return fmt::format("{} pass {} fail", counts["pass"].as_integer(), counts["fail"].as_integer());
  };
  EXPECT_SOON(summary(old) == "0 pass 1 fail" && summary(recent) == "1 pass 1 fail");
  EXPECT_EQ(report(old).at({"scope", "name"}), Value("old"));
  EXPECT_TRUE(to_json(report(recent)).contains("by admin"));
  EXPECT_SOON(to_json(get("events")).contains("policy audited/check fail"));

  const Value before = report(recent);
  stop();
  EXPECT_TRUE(try_create(pod_in("audited", "meanwhile")).ok()) << "auditing must not block";
  patch("pods/audited/old", "{metadata: {labels: {team: b}}}");
  start();
  EXPECT_SOON(summary(old) == "1 pass 0 fail");
  settle();
  EXPECT_EQ(report(recent), before);

  remove("clusterpolicies/audited");
  EXPECT_SOON(report(old).is_null() && summary(recent) == "0 pass 1 fail");
  remove("clusterpolicies/asked");
  EXPECT_SOON(report(recent).is_null());
}

TEST_F(Serve, LocksNobodyOutWhileItIsDown) {
  create_namespace("locked");
  install(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: everything},
    spec: {validationFailureAction: Enforce, background: false, rules: [{name: all,
      match: {resources: {kinds: ["*"], namespaces: [locked]}}, validate: {deny: {}}}]}})");
  EXPECT_SOON(message_of(try_create(pod_in("locked", "web"), kDry)).contains("blocked"));
  stop();
  EXPECT_TRUE(message_of(try_create(pod_in("locked", "web"))).contains("failed calling webhook"));
  create(pod_in("keelson", "itself"));
  create(pod_in("kube-system", "dns"));
  create(
      "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: locked, name: a}}");
  create("{apiVersion: v1, kind: Node, metadata: {name: worker}}");
  remove("clusterpolicies/everything");
  remove_webhooks();
  create(pod_in("locked", "web"));
}

TEST_F(Serve, EveryReplicaReviewsAndOneWrites) {
  stop();
  start({"--leader-elect"});
  Replica standby = launch({"--leader-elect"}, keelson().port);
  create_namespace("pair");
  install(pod_policy("pair", kEnforce, kNeedsTeam));
  const Value secret = get("secrets/keelson/keelson-policy-tls");
  const std::string authority = cluster().folder().write(
      "webhook-ca.crt", decode_base64(secret.at({"data", "ca.crt"}).as_string()).value());
  testing::HttpConnection connection({.port = standby.port, .authority_file = authority});
  const auto review = [&](std::string body) {
    return connection
        .send({"POST", "/validate/fail", {"Content-Type: application/json"}, std::move(body)})
        .value();
  };
  EXPECT_EQ(review("{not json").status, 400);
  EXPECT_SOON(review(R"({"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{
    "uid":"1","operation":"CREATE","namespace":"pair","kind":{"kind":"Pod"},
    "resource":{"version":"v1","resource":"pods"},"object":{"metadata":{"name":"a"}}}})")
                  .body.contains("needs a team"));
  const auto writes = [&] {
    return testing::metric_sum(testing::http_get(standby.status_port, "/metrics")->body,
                               "keelson_writes_total");
  };
  const Value first = create(pod_in("pair", "first", "{team: a}"));
  const std::string report =
      fmt::format("policyreports/pair/{}", first.at({"metadata", "uid"}).as_string());
  EXPECT_SOON(exists(report));
  EXPECT_EQ(writes(), 0);
  stop();
  remove(report);
  EXPECT_SOON(exists(report) && writes() > 0);
  EXPECT_EQ(standby.process.stop().value().exit_code, 0) << standby.process.last_errors();
}

}  // namespace
}  // namespace keelson::policy::serve

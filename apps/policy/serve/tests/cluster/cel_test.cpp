#include "keelson/base/file.h"
#include "keelson/value/json.h"

#include "apps/policy/serve/tests/cluster/cluster.h"

namespace keelson::policy::serve {
namespace {

// It matches the ConfigMaps that have its name as their label `for`.
std::string cel_policy(std::string_view kind, std::string_view name, std::string_view spec,
                       std::string_view ns = {}) {
  return fmt::format(R"({{apiVersion: policies.kyverno.io/v1, kind: {0},
    metadata: {{name: {1}, namespace: '{3}'}},
    spec: {{matchConstraints: {{objectSelector: {{matchLabels: {{for: {1}}}}}, resourceRules: [
        {{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}}]}},
      {2}}}}})",
                     kind, name, spec, ns);
}

std::string map_for(std::string_view policy, std::string_view name, std::string_view value) {
  return fmt::format(
      "{{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: {0}, name: {1}, labels: {{for: "
      "{0}}}}}, data: {{v: {2}}}}}",
      policy, name, value);
}

std::string cel_exception(std::string_view kind, std::string_view policy, std::string_view name) {
  return fmt::format(R"({{apiVersion: policies.kyverno.io/v1alpha1, kind: PolicyException,
    metadata: {{namespace: {1}, name: {2}}}, spec: {{policyRefs: [{{kind: {0}, name: {1}}}],
      matchConditions: [{{name: a, expression: "object.metadata.name == '{2}'"}}]}}}})",
                     kind, policy, name);
}

TEST_F(Serve, CelPoliciesMutateValidateAndReport) {
  create_namespace("judged");
  create_map("judged", "settings", "{v: allowed}");
  create(map_for("judged", "old", "bad"));
  install(cel_policy("MutatingPolicy", "judged", R"(mutations: [{patchType: ApplyConfiguration,
    applyConfiguration: {expression: "Object{data: {'by': request.userInfo.username}}"}}])"));
  install(cel_policy("ValidatingPolicy", "judged", R"(validations: [{message: not allowed,
    expression: "object.data.v == resource.Get('v1', 'configmaps', 'judged', 'settings').data.v"}])"));
  install(cel_policy("NamespacedValidatingPolicy", "judged",
                     "validationActions: [Warn], validations: [{expression: 'false', message: hm}]",
                     "judged"));
  EXPECT_EQ(get("validatingpolicies/judged").at({"status", "conditionStatus", "ready"}), true);
  const std::string bad = map_for("judged", "new", "bad");
  EXPECT_SOON(message_of(try_create(bad, "?dryRun=All"))
                  .ends_with("denied the request: Policy judged failed: not allowed"));
  EXPECT_EQ(create(map_for("judged", "good", "allowed")).at({"data", "by"}), "admin");
  const auto warned = testing::run({.command = {testing::find_program("kubectl").value(), "create",
                                                "-f", "-", "--kubeconfig", cluster().kubeconfig()},
                                    .input = "---\n" + map_for("judged", "warned", "allowed")});
  EXPECT_TRUE(warned->errors.contains("Warning: Policy judged failed: hm")) << warned->errors;
  EXPECT_SOON(to_json(get("policyreports")).contains(R"("message":"not allowed")"));
  EXPECT_TRUE(to_json(get("policyreports")).contains("KyvernoValidatingPolicy"));
  create(cel_exception("ValidatingPolicy", "judged", "new"));
  EXPECT_SOON(try_create(bad, "?dryRun=All").ok());
}

TEST_F(Serve, CelPoliciesThatCannotRunAreRefused) {
  const auto refusal = [](std::string_view kind, std::string_view spec) {
    return message_of(try_create(cel_policy(kind, "refused", spec)));
  };
  EXPECT_TRUE(refusal("ValidatingPolicy", "validations: [{expression: 'a +'}]").contains(" ^"));
  EXPECT_TRUE(refusal("DeletingPolicy", "schedule: soon").contains("spec.schedule"));
  EXPECT_TRUE(
      refusal("ImageValidatingPolicy", "attestors: [{name: a}]").contains("spec.attestors[0]"));
}

TEST_F(Serve, CelPoliciesGenerateAndMutateWhatExists) {
  create_namespace("made");
  create_namespace("made-source");
  create_map("made-source", "clone", "{v: one}");
  create(map_for("made", "trigger", "first"));
  install(cel_policy("GeneratingPolicy", "made", R"cel(
    evaluation: {generateExisting: {enabled: true}, synchronize: {enabled: true}},
    generate: [{expression: "generator.Apply('made', [
      {'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'data'}, 'data': object.data},
      resource.Get('v1', 'configmaps', 'made-source', 'clone')])"}])cel"));
  EXPECT_SOON(value_of("made", "data") == "first" && value_of("made", "clone") == "one");
  patch("configmaps/made/trigger", "{data: {v: second}}");
  patch("configmaps/made-source/clone", "{data: {v: two}}");
  EXPECT_SOON(value_of("made", "data") == "second" && value_of("made", "clone") == "two");

  install(cel_policy("MutatingPolicy", "made", R"(evaluation: {mutateExisting: {enabled: true}},
    targetMatchConstraints: {resourceRules: [
      {apiGroups: [''], apiVersions: [v1], resources: [configmaps], resourceNames: [clone]}],
      namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: made-source}}},
    mutations: [{patchType: JSONPatch,
      jsonPatch: {expression: "[JSONPatch{op: 'replace', path: '/data/v', value: request.name}]"}}])"));
  EXPECT_SOON(value_of("made", "clone") == "trigger");
  remove("configmaps/made/trigger");
  EXPECT_SOON(value_of("made", "data") == "absent" && value_of("made", "clone") == "absent");
}

TEST_F(Serve, ADeletingPolicyDeletesOnlyWhatItIsSureOfWhenItIsDue) {
  create_namespace("swept");
  create_namespace("unswept");
  for (const char* name : {"old", "spared"}) create(map_for("swept", name, "old"));
  create(map_for("swept", "fresh", "fresh"));
  create_map("swept", "broken", "{}", "{for: swept}");
  create_map("swept", "unlabelled", "{v: old}");
  for (const char* ns : {"unswept", "kube-system"})
    create_map(ns, "old", "{v: old}", "{for: swept}");
  create(cel_exception("NamespacedDeletingPolicy", "swept", "spared"));
  const std::string spec = R"(schedule: '0 0 29 2 *', deletionPropagationPolicy: Background,
    conditions: [{name: old, expression: "object.data.v == 'old'"}])";
  install(cel_policy("NamespacedDeletingPolicy", "swept", spec, "swept"));

  const auto dry = testing::run(
      {.command = {KEELSON_BINARY, "policy", "serve", "--dry-run", "--once",
                   "--exception-namespaces=swept", "--status-addr=", "--namespace=keelson",
                   "--kubeconfig=" + cluster().kubeconfig()}});
  EXPECT_TRUE(dry->output.contains("delete ConfigMap swept/old")) << dry->output << dry->errors;
  EXPECT_FALSE(dry->output.contains("delete ConfigMap swept/spared")) << dry->output;
  EXPECT_EQ(value_of("swept", "old"), "old");

  const auto make_due = [](const std::string& path) {
    const Value past = Value().with({"status", "lastExecutionTime"}, "2001-01-01T00:00:00Z");
    const std::string full = "/apis/policies.kyverno.io/v1/" + path;
    EXPECT_TRUE(cluster().request("PATCH", full + "/status", past).ok());
    EXPECT_SOON(cluster().get(full).at({"status", "lastExecutionTime"}) != "2001-01-01T00:00:00Z");
  };
  make_due("namespaces/swept/namespaceddeletingpolicies/swept");
  EXPECT_FALSE(exists("configmaps/swept/old"));
  for (const std::string kept :
       {"swept/spared", "swept/fresh", "swept/broken", "swept/unlabelled", "unswept/old"}) {
    EXPECT_TRUE(exists("configmaps/" + kept)) << kept;
  }
  EXPECT_SOON(to_json(get("events")).contains("ConfigMap swept/broken is kept"));

  install(cel_policy("DeletingPolicy", "swept", spec));
  make_due("deletingpolicies/swept");
  EXPECT_FALSE(exists("configmaps/unswept/old"));
  EXPECT_TRUE(exists("configmaps/kube-system/old"));
  EXPECT_EQ(metric("keelson_policy_deletions_total"), 3);

  // With the flag, it deletes no more than Kyverno's cleanup controller may while that is there.
  stop();
  start({"--kyverno-compat"});
  create(R"({apiVersion: v1, kind: ServiceAccount,
             metadata: {name: kyverno-cleanup-controller, namespace: keelson}})");
  create_map("unswept", "old", "{v: old}", "{for: swept}");
  make_due("deletingpolicies/swept");
  EXPECT_TRUE(exists("configmaps/unswept/old"));
  const auto findings =
      testing::run({.command = {KEELSON_BINARY, "policy", "migrate", "--namespace=keelson",
                                "--kubeconfig=" + cluster().kubeconfig()}});
  EXPECT_TRUE(findings->output.contains("DeletingPolicy swept may BEGIN TO DELETE"))
      << findings->output << findings->errors;
  remove("serviceaccounts/keelson/kyverno-cleanup-controller");
  make_due("deletingpolicies/swept");
  EXPECT_FALSE(exists("configmaps/unswept/old"));
  stop();
  start();
}

TEST_F(Serve, APolicyOnOneApiVersionJudgesTheOthersOnce) {
  create_namespace("versions");
  const auto on_version = [](std::string_view kind, std::string_view name, std::string_view version,
                             std::string_view spec, std::string_view match_policy = "Equivalent") {
    return fmt::format(R"({{apiVersion: policies.kyverno.io/v1, kind: {}, metadata: {{name: {}}},
      spec: {{matchConstraints: {{matchPolicy: {}, resourceRules: [{{apiGroups: [autoscaling],
        apiVersions: ['{}'], resources: [horizontalpodautoscalers], operations: [CREATE]}}]}}, {}}}}})",
                       kind, name, match_policy, version, spec);
  };
  const auto try_in = [](std::string_view version, int replicas) {
    return try_create(fmt::format(R"({{apiVersion: autoscaling/{}, kind: HorizontalPodAutoscaler,
      metadata: {{namespace: versions, name: a}},
      spec: {{maxReplicas: {}, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: a}}}}}})",
                                  version, replicas),
                      "?dryRun=All");
  };
  install(on_version("ValidatingPolicy", "exact", "v2",
                     "validations: [{expression: object.spec.maxReplicas != 7}]", "Exact"));
  EXPECT_SOON(message_of(try_in("v2", 7)).contains("Policy exact failed"));
  EXPECT_TRUE(try_in("v1", 7).ok());

  install(on_version("ValidatingPolicy", "any", "*", "validations: [{expression: 'true'}]"));
  install(on_version("MutatingPolicy", "any", "*", "mutations: []"));
  install(on_version("ValidatingPolicy", "ten", "v2", R"(validations: [
    {expression: "object.apiVersion != 'autoscaling/v2' || object.spec.maxReplicas <= 10"}])"));
  install(
      on_version("MutatingPolicy", "more", "v2", R"(mutations: [{patchType: JSONPatch, jsonPatch: {
    expression: "object.spec.maxReplicas != 1 ? [] : [JSONPatch{op: 'add', path: '/spec/maxReplicas', value: 2}]"}}])"));
  install(
      R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: five}, spec: {rules: [
    {name: a, match: {any: [{resources: {kinds: [autoscaling/v1/HorizontalPodAutoscaler]}}]},
     validate: {failureAction: Enforce, message: not five, pattern: {spec: {maxReplicas: '!5'}}}}]}})");
  for (const char* version : {"v2", "v1"}) {
    EXPECT_SOON(message_of(try_in(version, 5)).contains("not five"));
    EXPECT_SOON(
        message_of(try_in(version, 99))
            .ends_with("request: Policy ten failed: CEL expression validation failed at index 0"));
    EXPECT_SOON(try_in(version, 1).body.at({"spec", "maxReplicas"}) == 2);
  }
  EXPECT_TRUE(try_in("v1", 7).ok());
}

TEST_F(Serve, TheAuthorizerAsksTheApiServerWithinThePolicysReach) {
  create_namespace("asked");
  create(
      R"({apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: asked, name: a},
    rules: [{apiGroups: [''], resources: [pods/log], verbs: [get]}]})");
  create(R"({apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding,
    metadata: {namespace: asked, name: a}, subjects: [{kind: Group, name: 'system:serviceaccounts:asked'}],
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: a}})");
  for (const std::string_view kind : {"ValidatingPolicy", "NamespacedValidatingPolicy"}) {
    const bool namespaced = kind.starts_with("Namespaced");
    install(cel_policy(kind, "asked",
                       fmt::format(R"cel(
      matchConditions: [{{name: a, expression: "object.metadata.name == '{}'"}}],
      variables: [{{name: pods, expression: "authorizer.serviceAccount('asked', 'a').group('').resource('pods')"}}],
      validations: [{{expression: 'false', messageExpression: "'%s %s %s %s'.format([
        authorizer.requestResource.labelSelector('a=b').check('delete').allowed(),
        variables.pods.namespace('asked').check('get').allowed(),
        variables.pods.subresource('log').namespace(object.data.v).check('get').allowed(),
        authorizer.path('/healthz').check('get').errored()])"}}])cel",
                                   namespaced ? "inside" : "outside"),
                       namespaced ? "asked" : ""));
  }
  const auto answer = [](std::string_view name, std::string_view ns) {
    return message_of(try_create(map_for("asked", name, ns), "?dryRun=All"));
  };
  EXPECT_SOON(answer("outside", "asked").ends_with("true false true false"))
      << answer("outside", "asked");
  EXPECT_SOON(answer("outside", "default").ends_with("true false false false"));
  EXPECT_SOON(answer("inside", "asked").ends_with("true false true true"))
      << answer("inside", "asked");
  EXPECT_SOON(answer("inside", "default").contains("can check access only to resources there"));
}

TEST_F(Serve, CelFieldsAreCheckedAgainstTheServersSchemaWithTheFlag) {
  stop();
  start({"--kyverno-compat"});
  const std::string told =
      warnings_on(R"cel({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: typed},
      spec: {background: false, rules: [{name: r,
        match: {resources: {kinds: [Deployment], namespaces: [typed]}}, validate: {cel: {expressions: [
          {expression: "object.spec.template.spec.containers.all(c, quantity(c.resources.limits.cpu).isInteger())"},
          {expression: object.replicas > 1}]}}}]}})cel");
  EXPECT_TRUE(
      told.contains("[1].expression:apps/v1, Kind=Deployment: ERROR: <input>:1:7: undefined"))
      << told;
  EXPECT_FALSE(told.contains("expressions[0]")) << told;
  remove("clusterpolicies/typed");
  stop();
}

TEST_F(Serve, CelPoliciesReadServicesGlobalEntriesAndPosts) {
  stop();
  start({fmt::format("--allow-service-hosts=127.0.0.1:{}", cluster().port())});
  create_namespace("reading");
  create_map("reading", "one", "{v: a}");
  create(R"({apiVersion: kyverno.io/v2, kind: GlobalContextEntry, metadata: {name: maps}, spec: {
    kubernetesResource: {version: v1, resource: configmaps, namespace: reading},
    projections: [{name: names, jmesPath: '[].metadata.name'}]}})");
  const std::string authority = to_json(Value(read_file(cluster().authority_file()).value()));
  install(
      cel_policy("ValidatingPolicy", "reading",
                 fmt::format(R"cel(variables: [
      {{name: client, expression: {}}},
      {{name: version, expression: "variables.client.Get('https://127.0.0.1:{}/version')"}},
      {{name: review, expression: "resource.Post('authorization.k8s.io/v1', 'subjectaccessreviews',
        {{'spec': {{'user': dyn('a'), 'nonResourceAttributes': dyn({{'path': '/a', 'verb': 'get'}})}}}})"}}],
    validations: [{{expression: 'false', messageExpression: "'%s %s %s %s %s'.format([
      variables.version.major, variables.version.statusCode, variables.review.status.allowed,
      'one' in globalContext.Get('maps', 'names'), globalContext.Get('absent') == null])"}}])cel",
                             to_json(Value("http.Client(" + authority + ")")), cluster().port())));
  const auto answer = [] {
    return message_of(try_create(map_for("reading", "a", "a"), "?dryRun=All"));
  };
  EXPECT_SOON(answer().ends_with("1 200 false true true")) << answer();
  remove("globalcontextentries/maps");
  stop();
}

}  // namespace
}  // namespace keelson::policy::serve

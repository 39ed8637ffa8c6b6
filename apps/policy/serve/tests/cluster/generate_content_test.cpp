// What generated objects hold, and what --kyverno-compat changes about them.

#include <algorithm>

#include "apps/policy/serve/tests/cluster/cluster.h"

namespace keelson::policy::serve {
namespace {

TEST_F(Serve, GeneratesEmptyObjectsNumericLabelsAndOneRandomName) {
  create_namespace("content");
  create_map("content", "theirs", "{v: kept}");
  install(R"(
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: content}
spec:
  generateExisting: true
  rules:
    - name: empty
      match: &content {resources: {kinds: [Namespace], names: [content]}}
      generate:
        synchronize: true
        foreach: [{list: "['empty', 'theirs']", apiVersion: v1, kind: ConfigMap, namespace: content, name: "{{element}}"}]
    - name: counted
      match: *content
      generate: {apiVersion: v1, kind: ConfigMap, namespace: "{{request.namespace}}", name: counted,
        data: {metadata: {labels: {letters: "{{length(request.name)}}"}}}}
    - name: random
      match: *content
      generate: {apiVersion: v1, kind: LimitRange, namespace: content, name: "r-{{random('[a-z]{9}')}}"})");
  const auto random_count = [] {
    return cluster().request("GET", "/api/v1/namespaces/content/limitranges").body["items"].size();
  };
  EXPECT_SOON(exists("configmaps/content/empty") && exists("configmaps/content/counted") &&
              random_count() == 1);
  EXPECT_EQ(get("configmaps/content/counted").at({"metadata", "labels", "letters"}), "7");
  stop();
  remove("configmaps/content/empty");
  start();
  EXPECT_SOON(exists("configmaps/content/empty"));
  settle();
  EXPECT_EQ(random_count(), 1U);
  EXPECT_EQ(value_of("content", "theirs"), "kept");
}

TEST_F(Serve, GeneratesARandomNameFromAReview) {
  create_namespace("lottery");
  install(R"x({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: lottery},
    spec: {background: false, rules: [{name: r, match: {resources: {kinds: [ConfigMap], names: [ticket]}},
      generate: {apiVersion: v1, kind: LimitRange, namespace: lottery,
        name: "{{request.userInfo.username}}-{{random('[a-z]{9}')}}"}}]}})x");
  create_map("lottery", "ticket", "{}");
  EXPECT_SOON(
      cluster().request("GET", "/api/v1/namespaces/lottery/limitranges").body["items"].size() == 1);
}

TEST_F(Serve, ARefusedTargetIsAnEventOnThePolicy) {
  create_namespace("refusing");
  install(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: refusing},
    spec: {rules: [{name: r, match: {resources: {kinds: [ConfigMap], namespaces: [refusing]}},
      generate: {apiVersion: v1, kind: ConfigMap, namespace: refusing, name: Not_A_Name}}]}})");
  create_map("refusing", "trigger", "{}");
  const auto has_event = [] {
    const Value events = cluster().request("GET", "/api/v1/namespaces/default/events").body;
    return std::ranges::any_of(events["items"].items(), [](const Value& event) {
      return event["message"] == "policy refusing/r error: the API server refused a write" &&
             event.at({"involvedObject", "kind"}) == "ClusterPolicy" &&
             event.at({"related", "name"}) == "trigger";
    });
  };
  EXPECT_SOON(has_event());
}

TEST_F(Serve, TheWriteThatGivesATriggerItsLabelIsAnUpdate) {
  create_namespace("relabel");
  install(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: relabel},
    spec: {rules: [{name: r, match: {resources: {kinds: [ConfigMap], namespaces: [relabel],
        operations: [UPDATE], selector: {matchLabels: {fires: "yes"}}}},
      generate: {apiVersion: v1, kind: ConfigMap, namespace: relabel, name: made}}]}})");
  create_map("relabel", "trigger", "{}");
  settle();
  patch("configmaps/relabel/trigger", "{metadata: {labels: {fires: 'yes'}}}");
  EXPECT_SOON(exists("configmaps/relabel/made"));
}

TEST_F(Serve, GeneratesAsKyvernoDoesWithTheFlag) {
  stop();
  start({"--kyverno-compat"});
  create_namespace("alike");
  for (const char* name : {"source", "taken"}) create_map("alike", name, "{v: theirs}");
  install(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: alike},
    spec: {rules: [{name: r, match: {any: [{resources: {kinds: [ConfigMap], names: [alike]}}]},
      generate: {apiVersion: v1, kind: ConfigMap, namespace: alike, name: copy, synchronize: true,
        clone: {namespace: alike, name: source}}}]}})");
  for (const std::string_view name : {"synced", "unsynced"}) {
    install(fmt::format(R"x(
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata: {{name: {0}}}
spec:
  evaluation: {{synchronize: {{enabled: {1}}}}}
  matchConstraints:
    resourceRules: [{{apiGroups: [""], apiVersions: [v1], resources: [configmaps], resourceNames: [alike], operations: [CREATE, UPDATE]}}]
  generate:
    - template:
        interpolate: cel
        value: |
          {{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: alike, name: "{2}"}}, data: {{v: "(( object.data.v ))"}}}}
          ---
          {{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: alike, name: taken}}}})x",
                        name, name == "synced",
                        name == "synced" ? "for-(( object.data.v ))" : name));
  }
  create_map("alike", "alike", "{v: a}");
  EXPECT_SOON(exists("configmaps/alike/for-a") && value_of("alike", "unsynced") == "a" &&
              get("configmaps/alike/source")
                  .at({"metadata", "labels"})
                  .contains("generate.kyverno.io/clone-source"));
  patch("configmaps/alike/alike", "{data: {v: b}}");
  EXPECT_SOON(exists("configmaps/alike/for-b") && !exists("configmaps/alike/for-a") &&
              value_of("alike", "unsynced") == "b");
  EXPECT_EQ(value_of("alike", "taken"), "theirs");
  // An update that changes nothing is a trigger too.
  for (const char* name : {"copy", "unsynced"}) remove(fmt::format("configmaps/alike/{}", name));
  patch("configmaps/alike/alike", "{data: {v: b}}");
  EXPECT_SOON(value_of("alike", "unsynced") == "b");
  remove("configmaps/alike/for-b");
  EXPECT_SOON(exists("configmaps/alike/for-b") && exists("configmaps/alike/copy"));

  const auto renamed =
      try_patch("clusterpolicies/alike", "[{op: replace, path: /spec/rules/0/name, value: other}]");
  EXPECT_TRUE(message_of(renamed).contains("immutable")) << renamed.body;
  const auto forbidden = try_create(R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy,
    metadata: {name: forbidden}, spec: {rules: [{name: r, match: {resources: {kinds: [Pod]}},
      mutate: {targets: [{apiVersion: v1, kind: Node}], patchStrategicMerge: {spec: {}}}}]}})");
  EXPECT_TRUE(message_of(forbidden).contains("may not update nodes")) << forbidden.body;
  create(R"({apiVersion: rbac.authorization.k8s.io/v1, kind: Role,
    metadata: {name: alike, namespace: alike},
    rules: [{apiGroups: [""], resources: [replicationcontrollers], verbs: [get, create]}]})");
  create(R"({apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding,
    metadata: {name: alike, namespace: alike}, roleRef: {kind: Role, name: alike},
    subjects: [{kind: ServiceAccount, namespace: keelson, name: keelson-policy}]})");
  constexpr std::string_view kUnwatched = R"({apiVersion: kyverno.io/v1, kind: ClusterPolicy,
    metadata: {name: unwatched}, spec: {rules: [{name: r, match: {resources: {kinds: [ConfigMap]}},
      generate: {apiVersion: v1, kind: ReplicationController, namespace: alike, name: a}}]}})";
  EXPECT_SOON(try_create(kUnwatched, "?dryRun=All").ok());
  remove("clusterpolicies/alike");
  EXPECT_SOON(!exists("configmaps/alike/copy"));
  EXPECT_EQ(value_of("alike", "source"), "theirs");
  stop();
  start();
}

}  // namespace
}  // namespace keelson::policy::serve

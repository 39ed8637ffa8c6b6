#include <array>

#include "keelson/base/text.h"

#include "apps/replicate/tests/cluster/cluster.h"

namespace keelson::replicate {
namespace {

struct KindSample {
  std::string_view plural;
  // apiVersion, kind, and what an object of the kind cannot do without.
  std::string_view head;
  std::string_view first;
  std::string_view second;
  std::string_view emptied;
};

constexpr std::array<KindSample, 5> kKinds = {{
    {"secrets", "apiVersion: v1\nkind: Secret", "data: {k: b25l}", "data: {k: dHdv}", "data: null"},
    {"configmaps", "apiVersion: v1\nkind: ConfigMap", "data: {k: one}", "data: {k: two}",
     "data: null"},
    {"serviceaccounts", "apiVersion: v1\nkind: ServiceAccount", "imagePullSecrets: [{name: one}]",
     "imagePullSecrets: [{name: two}]", "imagePullSecrets: null"},
    {"roles", "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role",
     "rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]",
     "rules: [{apiGroups: [''], resources: [secrets], verbs: [list]}]", "rules: null"},
    {"rolebindings",
     "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\n"
     "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}",
     "subjects: [{kind: ServiceAccount, namespace: a, name: one}]",
     "subjects: [{kind: ServiceAccount, namespace: a, name: two}]", "subjects: null"},
}};

constexpr std::string_view kReaderRole = R"(
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]
)";

std::string name_of(const KindSample& kind, std::string_view key) {
  return fmt::format("{}/{}", kind.plural, key);
}

std::string manifest(std::string_view head, std::string_view key, std::string_view annotations,
                     std::string_view body = {}) {
  const auto parts = split(key, '/');
  return fmt::format("\n---\n{}\nmetadata: {{namespace: {}, name: {}, annotations: {{{}}}}}\n{}\n",
                     head, parts[0], parts[1], annotations, body);
}

std::string secret(std::string_view key, std::string_view annotations, std::string_view body) {
  return manifest(kKinds[0].head, key, annotations, body);
}

TEST_F(Replicate, PushesAndPullsFiveKinds) {
  make_namespaces({"five", "five-push", "five-pull"});
  start();
  std::string manifests(kReaderRole);
  for (const KindSample& kind : kKinds) {
    manifests += manifest(kind.head, "five/x",
                          "~/replicate-to: five-push, ~/replication-allowed: 'true', "
                          "~/replication-allowed-namespaces: five-pull",
                          kind.first);
    manifests += manifest(kind.head, "five-pull/copy", "~/replicate-from: five/x");
    manifests += manifest(kind.head, "five-push/refused", "~/replicate-from: five/x");
  }
  kubectl_apply(manifests);
  for (const KindSample& kind : kKinds) {
    const std::string pushed = name_of(kind, "five-push/x");
    const std::string pulled = name_of(kind, "five-pull/copy");
    EXPECT_TRUE(becomes(pushed, kind.first));
    EXPECT_TRUE(becomes(pulled, kind.first));

    patch(name_of(kind, "five/x"), kind.second);
    EXPECT_TRUE(becomes(pushed, kind.second));
    EXPECT_TRUE(becomes(pulled, kind.second));

    patch(pulled, kind.first);
    remove(pushed);
    EXPECT_TRUE(becomes(pushed, kind.second));
    EXPECT_TRUE(becomes(pulled, kind.second));
    EXPECT_TRUE(becomes(name_of(kind, "five-push/refused"), kind.emptied));
  }
  EXPECT_EQ(cluster().kubectl({"get", "secret/x", "-n=five-push", "-o=jsonpath={.data.k}"}).value(),
            "dHdv");
  EXPECT_TRUE(testing::eventually(
      [&] { return metric("keelson_replicate_replicas", {R"(resource="roles.)"}) == 2; }));

  stop();
  const std::int64_t writes = writes_served();
  EXPECT_EQ(run_once().exit_code, 0);
  EXPECT_EQ(writes_served(), writes) << "a restart writes";

  for (const KindSample& kind : kKinds) remove(name_of(kind, "five/x"));
  EXPECT_EQ(run_once().exit_code, 0);
  for (const KindSample& kind : kKinds) {
    EXPECT_TRUE(becomes(name_of(kind, "five-push/x"), "null"));
    EXPECT_TRUE(becomes(name_of(kind, "five-pull/copy"), kind.emptied));
  }
}

TEST_F(Replicate, TakesOverThePeersReplicasWithoutAWrite) {
  make_namespaces({"old", "old-push", "old-orphan"});
  std::string manifests(kReaderRole);
  for (const KindSample& kind : kKinds) {
    const std::string marks =
        fmt::format("~/replicated-from-version: '1', ~/replicated-at: '2025-01-01T00:00:00Z'{}",
                    kind.first.starts_with("data") ? ", ~/replicated-keys: k" : "");
    manifests += manifest(kind.head, "old/x", "~/replicate-to: old-push", kind.first);
    manifests += manifest(kind.head, "old-push/x", marks, kind.first);
    manifests += manifest(kind.head, "old-orphan/x", marks, kind.first);
  }
  kubectl_apply(manifests);
  const auto reads = [] {
    std::int64_t count = 0;
    for (const KindSample& kind : kKinds) {
      count +=
          cluster().request_count({R"(verb="GET")", fmt::format("resource=\"{}\"", kind.plural)});
    }
    return count;
  };
  const std::int64_t enough_reads = reads() + (2 * std::ssize(kKinds));
  start();
  EXPECT_TRUE(logs("Orphaned"));
  // The only trace of an adoption is that the source and the replica were read.
  EXPECT_TRUE(testing::eventually([&] { return reads() >= enough_reads; }));
  EXPECT_TRUE(testing::consistently([&] { return metric("keelson_writes_total") == 0; }, 2s));
  for (const KindSample& kind : kKinds) {
    remove(name_of(kind, "old/x"));
    EXPECT_TRUE(becomes(name_of(kind, "old-push/x"), "null"));
    EXPECT_TRUE(becomes(name_of(kind, "old-orphan/x"), kind.first));
  }
}

TEST_F(Replicate, TypedSecretsStayValid) {
  make_namespaces({"typed", "typed-to"});
  start({"-allow-all"});
  const std::vector<std::pair<std::string, std::string>> types = {
      {"tls", "{tls.crt: '', tls.key: ''}"},
      {"dockerconfigjson", "{.dockerconfigjson: e30=}"},
      {"dockercfg", "{.dockercfg: e30=}"},
      {"basic-auth", "{username: ''}"},
      {"ssh-auth", "{ssh-privatekey: Cg==}"}};
  const std::string_view filled =
      "data: {tls.crt: YQ==, tls.key: YQ==, .dockerconfigjson: e30K, .dockercfg: e30K, "
      "username: YQ==, ssh-privatekey: YQ==}";
  std::string manifests = secret("typed/x", "", filled);
  for (const auto& [type, least] : types) {
    manifests += secret("typed-to/" + type, "~/replicate-from: typed/x",
                        fmt::format("type: kubernetes.io/{}\ndata: {}", type, least));
  }
  kubectl_apply(manifests);
  for (const auto& [type, least] : types) EXPECT_TRUE(becomes("secrets/typed-to/" + type, filled));
  remove("secrets/typed/x");
  for (const auto& [type, least] : types) {
    EXPECT_TRUE(becomes("secrets/typed-to/" + type, "data: " + least));
  }
}

TEST_F(Replicate, MakesAgainWhatCannotBeChanged) {
  make_namespaces({"fixed", "fixed-to"});
  start();
  kubectl_apply(secret("fixed/x", "~/replicate-to: fixed-to, keelson.dev/replicate-keys: tls.crt",
                       "type: kubernetes.io/tls\ndata: {tls.crt: YQ==, tls.key: Yg==}"));
  EXPECT_TRUE(becomes("secrets/fixed-to/x", "{type: Opaque, data: {tls.crt: YQ==}}"));
  patch("secrets/fixed/x", "metadata: {annotations: {keelson.dev/replicate-keys: null}}");
  EXPECT_TRUE(becomes("secrets/fixed-to/x", "type: kubernetes.io/tls"));
  patch("secrets/fixed-to/x", "immutable: true");
  patch("secrets/fixed/x", "data: {tls.key: Yw==}");
  EXPECT_TRUE(becomes("secrets/fixed-to/x", "data: {tls.crt: YQ==, tls.key: Yw==}"));
}

TEST_F(Replicate, RetriesABindingUntilItsRoleIsThere) {
  make_namespaces({"bind", "bind-to"});
  start();
  kubectl_apply(manifest("apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding", "bind/x",
                         "~/replicate-to: bind-to",
                         "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: late}"));
  ASSERT_TRUE(testing::eventually(
      [&] { return metric("keelson_writes_total", {R"(result="error")"}) > 0; }));
  kubectl_apply(manifest(kKinds[3].head, "bind/late", "~/replicate-to: bind-to", kKinds[3].first));
  EXPECT_TRUE(becomes("rolebindings/bind-to/x", "{}"));
}

TEST_F(Replicate, MissesNoNamespaceAmidChurn) {
  make_namespaces({"churn"});
  kubectl_apply(secret("churn/x", "~/replicate-to: 'churn-.*'", "data: {k: b25l}"));
  start();
  constexpr int kRounds = 40;
  for (int i = 0; i < kRounds; ++i) {
    make_namespaces({fmt::format("churn-brief-{}", i), fmt::format("churn-lasting-{}", i)});
    remove(fmt::format("namespaces/churn-brief-{}", i));
    if (i == kRounds / 2) patch("secrets/churn/x", "data: {k: dHdv}");
  }
  for (int i = 0; i < kRounds; ++i) {
    ASSERT_TRUE(becomes(fmt::format("secrets/churn-lasting-{}/x", i), "data: {k: dHdv}"));
  }
  EXPECT_TRUE(testing::eventually([&] { return metric("keelson_failing_keys") == 0; }));
  EXPECT_FALSE(stop().contains("terminat")) << "a namespace that is going away is no failure";
}

// Together these replicas outgrow what the runtime keeps of whole objects.
TEST_F(Replicate, CopiesTheLargestSecrets) {
  std::vector<std::string> names = {"large"};
  for (int i = 0; i < 10; ++i) names.push_back(fmt::format("large-{}", i));
  make_namespaces(names);
  kubectl_apply(secret("large/x", "~/replicate-to: 'large-.*'", ""));
  start();
  for (const char filler : {'a', 'b'}) {
    const std::string data = "data: {k: " + encode_base64(std::string(1'000'000, filler)) + "}";
    patch("secrets/large/x", data);
    for (const std::string& ns : names) ASSERT_TRUE(becomes("secrets/" + ns + "/x", data));
  }
  remove("secrets/large/x");
  for (const std::string& ns : names) EXPECT_TRUE(becomes("secrets/" + ns + "/x", "null"));
}

TEST_F(Replicate, CopiesCustomResources) {
  make_namespaces({"custom", "custom-to"});
  kubectl_apply(R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
)");
  ASSERT_TRUE(
      testing::eventually([&] { return !cluster().get("/apis/example.com/v1").is_null(); }));
  kubectl_apply(manifest("apiVersion: example.com/v1\nkind: Widget", "custom/x",
                         "~/replicate-to: custom-to", "spec: {size: 1, old: true}"));
  start({"--replicate-resources=widgets.example.com", "--kubeconfig", cluster().kubeconfig()});
  EXPECT_TRUE(becomes("widgets/custom-to/x", "spec: {size: 1, old: true}"));
  patch("widgets/custom/x", "spec: {size: 2, old: null}");
  EXPECT_TRUE(becomes("widgets/custom-to/x", "spec: {size: 2}"));
  remove("widgets/custom/x");
  EXPECT_TRUE(becomes("widgets/custom-to/x", "null"));
}

TEST_F(Replicate, ShowsNoSecretValueAndWritesNothingInADryRun) {
  const std::string value = "correct-horse-battery";
  const std::string data = "data: {k: " + encode_base64(value) + "}";
  const auto expect_hidden = [&](const std::string& text) {
    EXPECT_FALSE(text.contains(value) || text.contains(encode_base64(value))) << text;
  };
  make_namespaces({"hide", "hide-new", "hide-taken"});
  kubectl_apply(
      secret("hide/x", "~/replicate-to: 'hide-.*', keelson.dev/replicate-annotations: '*'", data) +
      secret("hide-taken/x", "", "data: {k: b3du}") +
      secret("hide/bad", "~/replicate-to: 'a('", data));

  const std::int64_t writes = writes_served();
  const testing::Outcome dry = run_once({"--dry-run"});
  EXPECT_EQ(dry.exit_code, 0) << dry.errors;
  EXPECT_TRUE(dry.output.contains("create Secret hide-new/x")) << dry.output;
  EXPECT_EQ(writes_served(), writes);
  expect_hidden(dry.output + dry.errors);

  start({"--log-level=trace", "--kubeconfig", cluster().kubeconfig()});
  EXPECT_TRUE(becomes("secrets/hide-new/x", data));
  EXPECT_TRUE(logs("Conflict"));
  EXPECT_TRUE(logs("BadAnnotation"));
  EXPECT_EQ(metric("keelson_replicate_invalid"), 1);
  const std::string log = stop();
  EXPECT_EQ(log.find("BadAnnotation"), log.rfind("BadAnnotation")) << log;
  const std::string events = cluster().kubectl({"get", "events", "-A", "-o=json"}).value();
  EXPECT_TRUE(events.contains("is not a regular expression"));
  expect_hidden(log + events);
  EXPECT_FALSE(get("secrets/hide-new/x")["metadata"]["annotations"].contains(
      "kubectl.kubernetes.io/last-applied-configuration"));
}

}  // namespace
}  // namespace keelson::replicate

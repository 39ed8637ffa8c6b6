// Runs the commands of docs/replacing-kyverno.md as they stand there.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "keelson/base/file.h"
#include "keelson/testing/wait.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "deploy/tests/tools.h"

namespace keelson::deploy {
namespace {

// Stands for Kyverno's chart, with what matters of it: CRDs that the release owns, a ConfigMap that
// it keeps, flags, and roles that it aggregates by their labels.
constexpr std::string_view kKyvernoTemplates = R"(
{{- if .Values.crds.install }}{{ .Files.Get "crds.txt" }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kyverno, annotations: {helm.sh/resource-policy: keep}}
data:
  excludeGroups: "system:nodes"
  resourceFilters: "[*/*,kyverno,*] [*/*,kube-system,*] [ConfigMap,vendor,*]"
{{- range list "admission" "background" "cleanup" "reports" }}
{{- $labels := dict "app.kubernetes.io/component" (print . "-controller") "app.kubernetes.io/part-of" "kyverno" | toJson }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kyverno-{{ . }}, labels: {{ $labels }}}
spec:
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      serviceAccountName: kyverno
      containers: [{name: a, image: a, args: [--enablePolicyException=true, --exceptionNamespace=waivers,
        --imagePullSecrets=pull, --enableTuf=false, --tufMirror=unused]}]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kyverno:additional
  labels: {app.kubernetes.io/component: background-controller, app.kubernetes.io/part-of: kyverno}
rules: [{apiGroups: [""], resources: [secrets], verbs: [get, create, update, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kyverno:additional}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kyverno:additional"}
subjects: [{kind: ServiceAccount, name: kyverno, namespace: kyverno}]
)";

// Stands for Kyverno's admission controller. Nothing listens there, so it refuses what it is sent.
constexpr std::string_view kKyvernoWebhook = R"(
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kyverno-resource-validating-webhook-cfg
  labels: {webhook.kyverno.io/managed-by: kyverno}
webhooks:
  - name: validate.kyverno.svc-fail
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: "https://127.0.0.1:1"}
    objectSelector: {matchLabels: {bad: "yes"}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
)";

constexpr std::string_view kHousePolicy = R"(
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: house}
spec:
  rules:
    - name: not-bad
      match: {any: [{resources: {kinds: [ConfigMap], selector: {matchLabels: {bad: "yes"}}}}]}
      validate: {failureAction: Enforce, deny: {}}
    - name: token
      match: {any: [{resources: {kinds: [Namespace], names: [tenant]}}]}
      generate: {apiVersion: v1, kind: Secret, name: token, namespace: tenant, synchronize: true, data: {data: {a: Yg==}}}
)";

constexpr std::string_view kUnrunnablePolicy = R"(
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: unrunnable}
spec:
  rules:
    - name: r
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {deny: {conditions: {any: [{key: "{{ length(\nview: false }}", operator: Equals, value: 1}]}}}
)";

class Migration : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!testing::find_program("helm")) GTEST_SKIP() << "helm is not installed";
    plane_ = must(testing::ControlPlane::start({.controllers = {"clusterrole-aggregation"}}));
    namespace fs = std::filesystem;
    const fs::path folder = plane_->folder().path();
    for (const char* name : {"bin", "chart/templates"}) fs::create_directories(folder / name);
    fs::create_symlink(fs::absolute(KEELSON_BINARY), folder / "bin/keelson");
    fs::create_symlink(fs::absolute("deploy"), folder / "deploy");
    for (const char* name : {"helm", "kubectl"})
      fs::create_symlink(must(testing::find_program(name)), folder / "bin" / name);
    plane_->folder().write("chart/Chart.yaml", "{apiVersion: v2, name: kyverno, version: 1.0.0}");
    plane_->folder().write("chart/values.yaml", "crds: {install: true}");
    plane_->folder().write("chart/templates/all.yaml", kKyvernoTemplates);
    must(
        shell("keelson policy crds > chart/crds.txt\n"
              "helm install kyverno ./chart --namespace kyverno --create-namespace\n"
              // The second wait would fail on a CRD so new that its conditions are null.
              "kubectl wait --timeout=2m --for=jsonpath='{.status.conditions[0].type}' crd --all\n"
              "kubectl wait --timeout=2m --for=condition=Established crd --all\n"
              "kubectl create namespace vendor"));
    must(plane_->kubectl({"create", "-f-"}, fmt::format("{}---{}", kKyvernoWebhook, kHousePolicy)));
  }

  Result<std::string> shell(std::string_view script) {
    const std::string folder = plane_->folder().path();
    return output_of({.command = {"/bin/bash", "-eo", "pipefail", "-c",
                                  fmt::format("cd \"$HOME\"; PATH=$HOME/bin:$PATH\n{}", script)},
                      .environment = {"HOME=" + folder, "KUBECONFIG=" + plane_->kubeconfig(),
                                      "KYVERNO_CHART=./chart", "IMAGE=keelson"}});
  }

  // Counted from 1. Afterwards the policy must still be there, and be enforced.
  void run_step(int number) {
    const std::string guide = must(read_file("docs/replacing-kyverno.md"));
    std::size_t at = 0;
    for (int i = 0; i < number; ++i) at = guide.find("```sh\n", at) + 6;
    const Result<std::string> done = shell(guide.substr(at, guide.find("```", at) - at));
    ASSERT_TRUE(done) << "step " << number << ": " << done.error().message();
    EXPECT_FALSE(plane_->get("/apis/kyverno.io/v1/clusterpolicies/house").is_null()) << number;
    EXPECT_FALSE(create_bad("default").ok()) << number;
  }

  testing::ApiReply create_bad(std::string_view ns) {
    return plane_->request("POST", fmt::format("/api/v1/namespaces/{}/configmaps", ns),
                           must(parse_yaml("metadata: {generateName: a, labels: {bad: 'yes'}}")));
  }

  // As a kubelet would: with the Deployment's arguments and its account's rights.
  void start_keelson() {
    must(
        shell("cp \"$KUBECONFIG\" account\n"
              "token=$(kubectl --namespace kyverno create token keelson-policy)\n"
              "kubectl --kubeconfig account config set-credentials account --token \"$token\"\n"
              "kubectl --kubeconfig account config set-context --current --user account "
              "--namespace kyverno"));
    const Value deployment =
        plane_->get("/apis/apps/v1/namespaces/kyverno/deployments/keelson-policy");
    std::vector<std::string> command = {KEELSON_BINARY};
    for (const Value& argument :
         deployment.at({"spec", "template", "spec", "containers"})[0]["args"].items())
      command.emplace_back(argument.as_string());
    EXPECT_EQ(std::ranges::count(command, "--kyverno-compat"), 1);
    EXPECT_EQ(std::ranges::count(command, "--image-pull-secrets=pull"), 1);
    EXPECT_EQ(std::ranges::count(command, "--exception-namespaces=waivers"), 1);
    const std::string address = fmt::format("127.0.0.1:{}", testing::free_port());
    command.insert(command.end(),
                   {"--kubeconfig=" + plane_->folder().path() + "/account",
                    "--status-addr=", "--listen=" + address, "--webhook-url=https://" + address});
    keelson_ = must(testing::Process::start({.command = command}));
  }

  std::optional<testing::ControlPlane> plane_;
  std::optional<testing::Process> keelson_;
};

TEST_F(Migration, TheGuideKeepsPoliciesEnforcedThereAndBack) {
  must(plane_->kubectl({"create", "-f-"}, kUnrunnablePolicy));
  const std::string findings = must(shell("! keelson policy migrate"));
  EXPECT_TRUE(findings.contains("ClusterPolicy unrunnable would not run")) << findings;
  EXPECT_TRUE(findings.contains("`helm uninstall` would delete")) << findings;
  EXPECT_EQ(must(parse_yaml(findings)).size(), 1U) << findings;
  must(shell("kubectl delete clusterpolicy unrunnable"));

  for (const int step : {1, 2, 3}) ASSERT_NO_FATAL_FAILURE(run_step(step));
  start_keelson();
  for (const int step : {4, 5}) ASSERT_NO_FATAL_FAILURE(run_step(step)) << keelson_->last_errors();
  EXPECT_TRUE(
      testing::eventually([&] { return to_json(create_bad("default").body).contains("not-bad"); }));
  EXPECT_TRUE(create_bad("vendor").ok());
  // Kyverno's roles have gone, so this takes the rights that `migrate` carried over.
  must(shell("kubectl create namespace tenant"));
  EXPECT_TRUE(testing::eventually([&] {
    return !plane_->get("/api/v1/namespaces/tenant/secrets/token").is_null();
  })) << keelson_->last_errors();
  must(
      shell("kubectl --namespace tenant create rolebinding owner --clusterrole admin --user owner\n"
            "kubectl --namespace tenant --as owner auth can-i create policies.kyverno.io\n"
            "kubectl --namespace tenant --as owner auth can-i list policyreports.wgpolicyk8s.io"));

  ASSERT_NO_FATAL_FAILURE(run_step(6));
  must(plane_->kubectl({"create", "-f-"}, kKyvernoWebhook));
  ASSERT_NO_FATAL_FAILURE(run_step(7));
  EXPECT_FALSE(plane_->get("/api/v1/namespaces/tenant/secrets/token").is_null());
}

}  // namespace
}  // namespace keelson::deploy

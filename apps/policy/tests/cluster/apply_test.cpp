#include <gtest/gtest.h>

#include "keelson/testing/control_plane.h"
#include "keelson/testing/process.h"

namespace keelson::policy {
namespace {

constexpr std::string_view kClusterObjects = R"(
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: prod}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: allowed, namespace: shop}, data: {image: good}}
  - {apiVersion: v1, kind: Pod, metadata: {name: a, namespace: shop}, spec: {containers: [{name: c, image: good}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: b, namespace: shop}, spec: {containers: [{name: c, image: bad}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: c, namespace: default}, spec: {containers: [{name: c, image: bad}]}}
)";

constexpr std::string_view kContextPolicy = R"(
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: images}
spec:
  rules:
    - name: allowed
      match: {any: [{resources: {kinds: [Pod], namespaceSelector: {matchLabels: {env: prod}}}}]}
      context:
        - {name: allowed, configMap: {name: allowed, namespace: "{{request.namespace}}"}}
        - name: pods
          apiCall: {urlPath: "/api/v1/namespaces/{{request.namespace}}/pods", jmesPath: length(items)}
      validate:
        message: "one of {{pods}} Pods"
        pattern: {spec: {containers: [{image: "{{allowed.data.image}}"}]}}
    - name: absent-kind
      match: {any: [{resources: {kinds: [Widget]}}]}
      validate: {deny: {}}
)";

TEST(ApplyToCluster, ReadsResourcesAndContext) {
  auto plane = testing::ControlPlane::start({.users = {{"nobody"}}});
  ASSERT_TRUE(plane) << plane.error().message();
  const auto created = plane->kubectl({"create", "-f", "-"}, kClusterObjects);
  ASSERT_TRUE(created) << created.error().message();
  const std::string policy = plane->folder().write("policy.yaml", kContextPolicy);
  const auto expect = [&](std::vector<std::string> flags, std::string_view part,
                          std::string_view user = "admin") {
    flags.insert(flags.begin(), {KEELSON_BINARY, "policy", "apply", policy, "--cluster",
                                 "--kubeconfig", plane->kubeconfig(user)});
    const testing::Outcome outcome = testing::run({.command = flags}).value();
    EXPECT_TRUE((outcome.output + outcome.errors).contains(part))
        << part << " is not in " << outcome.output << outcome.errors;
  };
  expect({}, "shop/Pod/b failed:\n1 - allowed validation error: one of 2 Pods.");
  expect({}, "pass: 1, fail: 1, warn: 0, error: 0");
  expect({"-n", "default"}, "pass: 0, fail: 0, warn: 0, error: 0");
  expect({"-r", "a"}, "pass: 1, fail: 0, warn: 0, error: 0");
  expect({"-r", "z"}, "\"z\" is neither a file nor an object");
  const std::string file =
      plane->folder().write("pod.yaml",
                            "{apiVersion: v1, kind: Pod, metadata: {name: new, namespace: shop}, "
                            "spec: {containers: [{image: bad}]}}");
  expect({"-r", file}, "pass: 0, fail: 1, warn: 0, error: 0");
  std::string many;
  for (int i = 0; i < 1000; ++i) {
    many += std::string("---\n{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: ") +
            (i % 4 == 0 ? "default" : "shop") + "}, spec: {containers: [{image: good}]}}\n";
  }
  expect({"-r", plane->folder().write("many.yaml", many)}, "pass: 750, fail: 0, warn: 0, error: 0");
  ASSERT_TRUE(plane->kubectl({"create", "-f", "-"}, R"(
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: h, namespace: default}
spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}})"));
  const std::string versions = plane->folder().write("versions.yaml", R"(
{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: versions}, spec: {rules: [
  {name: old, match: {resources: {kinds: [autoscaling/v1/HorizontalPodAutoscaler]}}, validate: {deny: {}}},
  {name: any, match: {resources: {kinds: [HorizontalPodAutoscaler]}},
   validate: {pattern: {apiVersion: autoscaling/v2}}}]}})");
  expect({versions, "-n", "default"}, "pass: 1, fail: 1, warn: 0, error: 0");
  expect({}, "forbidden", "nobody");
  expect({"-r", file}, "failed to read the labels of the namespace", "nobody");
}

}  // namespace
}  // namespace keelson::policy

#include "keelson/api/strategic_merge.h"

#include <gtest/gtest.h>

#include "keelson/testing/process.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

namespace keelson {
namespace {

constexpr std::string_view kPod = R"(
apiVersion: v1
kind: Pod
metadata: {name: web, finalizers: [x/a, x/b, x/c], labels: {app: web, tier: front}}
spec:
  containers:
  - {name: a, image: a, args: [one], env: [{name: A, value: "1"}, {name: B, value: "2"}]}
  - {name: b, image: b, ports: [{containerPort: 80}]}
  - {name: c, image: c}
  volumes: [{name: data, emptyDir: {}}]
)";

constexpr std::string_view kPatches = R"(
- metadata: {labels: {app: null, new: x}, annotations: {a: b, gone: null}, finalizers: [x/d, x/b]}
  spec: {containers: [{name: new, image: new}, {name: b, ports: [{containerPort: 80, name: http}]}]}
- metadata: {labels: {$patch: replace, only: this}, $deleteFromPrimitiveList/finalizers: [x/b]}
  spec: {containers: [{name: c, image: c2}, {name: a, args: [two], env: [{name: A, $patch: delete}]}]}
- metadata: {labels: {$patch: delete}, annotations: {$patch: delete}}
  spec:
    containers: [{$patch: replace}, {name: only, image: only}]
    volumes: [{name: data, $retainKeys: [name, hostPath], hostPath: {path: /}}]
- metadata: {$setElementOrder/finalizers: [x/c, x/a]}
  spec:
    $setElementOrder/containers: [{name: c}, {name: new}, {name: a}]
    containers: [{name: new, image: new}]
    initContainers: [{name: gone, $patch: delete}, {name: init, image: init}]
- spec: {containers: [{name: b, image: b2}, {name: new, image: new}, {name: b, args: [x]}]}
- spec: {containers: [{image: nameless}]}
- spec: {containers: [{name: a, $patch: unknown}]}
- spec: {volumes: [{name: data, $retainKeys: [name], hostPath: {path: /}}]}
- spec: {$setElementOrder/containers: [{name: b}, {name: a}], containers: [{name: a}, {name: b}]}
)";

TEST(StrategicMerge, AgreesWithKubectl) {
  const auto kubectl = testing::find_program("kubectl");
  ASSERT_TRUE(kubectl) << kubectl.error().message();
  const Value pod = *parse_yaml(kPod);
  const Value patches = *parse_yaml(kPatches);
  for (const Value& patch : patches.items()) {
    const auto expected = testing::run(
        {.command = {*kubectl, "patch", "--local", "-f-", "-ojson", "-p", to_json(patch)},
         .input = to_json(pod)});
    ASSERT_TRUE(expected) << expected.error().message();
    const auto merged = apply_strategic_merge_patch(pod, patch, Schema::of("v1", "Pod"));
    ASSERT_EQ(merged.has_value(), expected->exit_code == 0) << patch << expected->errors;
    if (merged) EXPECT_EQ(*merged, *parse_json(expected->output)) << patch;
  }
}

TEST(StrategicMerge, NamesTheFieldThatItCannotMerge) {
  const auto merged = apply_strategic_merge_patch(
      *parse_yaml(kPod), *parse_yaml("spec: {containers: [{image: x}]}"), Schema::of("v1", "Pod"));
  ASSERT_FALSE(merged);
  EXPECT_EQ(merged.error().message(), R"("spec": "containers": an item lacks its merge key name)");
}

}  // namespace
}  // namespace keelson

#include <gtest/gtest.h>

#include "apps/controller_manager/limits/policy_status/controller.h"
#include "apps/controller_manager/limits/policy_status/type_check.h"
#include "apps/controller_manager/tests/objects.h"

namespace keelson::controller_manager::limits::policy_status_test {
namespace {

using test::yaml;

TEST(PolicyStatus, IsLeftAloneWhileItIsCurrent) {
  const auto is_wanted = policy_status_controller().wanted;
  EXPECT_FALSE(
      is_wanted(Object(yaml("{metadata: {generation: 2}, status: {observedGeneration: 2}}"))));
  EXPECT_TRUE(
      is_wanted(Object(yaml("{metadata: {generation: 3}, status: {observedGeneration: 2}}"))));
}

TEST(PolicyStatus, NamesWhatItCouldNotCheckAndChecksTheRest) {
  const Object policy(yaml(R"y({spec: {
      matchConstraints: {resourceRules: [
        {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status, secrets, ghosts]},
        {apiGroups: ["*"], apiVersions: [v1], resources: [services]}]},
      validations: [{expression: "object.loop == 1 && object.max__dash__age > 1"},
                    {expression: "true", messageExpression: "string(\n  object.?nope)"}]}})y"));
  const PolicyKinds kinds = PolicyKinds::of(
      policy, {.entries = {{resources::services()}, {resources::secrets()}, {resources::pods()}}});
  EXPECT_EQ(kinds.unserved, std::vector<std::string>{"ghosts"});
  const TypeCheck check = TypeCheck::of(policy, kinds, {{"v1", yaml(R"(components: {schemas: {
      a.Loop: {$ref: "#/components/schemas/a.Loop"},
      a.Pod: {x-kubernetes-group-version-kind: [{group: "", version: v1, kind: Pod}], properties: {
        max-age: {type: integer}, loop: {$ref: "#/components/schemas/a.Loop"}}}}})")}});
  EXPECT_EQ(check.without_schema, std::vector<std::string>{"secrets"});
  ASSERT_EQ(check.warnings.size(), 1U);
  EXPECT_EQ(check.warnings[0]["fieldRef"], "spec.validations[1].messageExpression");
  EXPECT_EQ(check.warnings[0]["warning"],
            "/v1, Kind=Pod: ERROR: <input>:2:9: undefined field 'nope'\n"
            " |   object.?nope)\n | ........^\n");
}

}  // namespace
}  // namespace keelson::controller_manager::limits::policy_status_test

#include "keelson/api/schema.h"

#include <gtest/gtest.h>

namespace keelson {
namespace {

TEST(BuiltinKinds, AreFoundAsKubectlFindsThem) {
  const BuiltinKind* deployment = find_builtin_kind("apps/v1", "Deployment");
  ASSERT_NE(deployment, nullptr);
  for (const char* name : {"deploy", "Deployments", "deployment.apps"}) {
    EXPECT_EQ(find_builtin_name(name), deployment) << name;
  }
  EXPECT_EQ(find_builtin_name("deployments.batch"), nullptr);
  EXPECT_EQ(find_builtin_name(""), nullptr);
  EXPECT_EQ(find_builtin_name("events")->group, "");
  EXPECT_EQ(find_builtin_name("hpa")->version, "v2");

  const BuiltinKind::Subresource scale = deployment->subresources().front();
  EXPECT_EQ(scale.name, "scale");
  EXPECT_EQ(scale.api_version, "autoscaling/v1");
  EXPECT_EQ(scale.kind, "Scale");
}

TEST(BuiltinKinds, OtherResourcesAreGuessed) {
  EXPECT_EQ(guess_resource("v1", "Namespace"), resources::namespaces());
  EXPECT_EQ(guess_resource("kyverno.io/v1", "Policy").qualified_name(), "policies.kyverno.io");
  EXPECT_EQ(guess_resource("a.example/v1", "Class").plural, "classes");
}

TEST(Schema, KnowsHowListsMerge) {
  const Schema spec = Schema::of("apps/v1", "Deployment").field("spec");
  const Schema containers = spec.field("template").field("spec").field("containers");
  EXPECT_TRUE(containers.merges_list());
  EXPECT_EQ(containers.merge_key(), "name");
  EXPECT_FALSE(containers.field("args").merges_list());
  EXPECT_TRUE(spec.field("strategy").retains_keys());
  EXPECT_TRUE(spec.field("selector").is_atomic_map());

  const Schema ports = containers.field("ports");
  EXPECT_EQ(ports.list_type(), Schema::ListType::map);
  EXPECT_EQ(ports.list_keys(), (std::vector<std::string_view>{"containerPort", "protocol"}));
  EXPECT_EQ(ports.key_default("protocol"), "TCP");
  EXPECT_EQ(Schema::of_any_object().field("metadata").field("finalizers").list_type(),
            Schema::ListType::set);
  EXPECT_FALSE(
      Schema::of("a.example/v1", "Site").field("metadata").field("finalizers").merges_list());
}

}  // namespace
}  // namespace keelson

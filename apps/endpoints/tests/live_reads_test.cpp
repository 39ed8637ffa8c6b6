#include <gtest/gtest.h>

#include "apps/endpoints/tests/world.h"

// A delete first asks the API server about its reason. Other writes ask nothing.
namespace keelson::endpoints::test {
namespace {

constexpr std::string_view kServiceIsGone = "check that Service shop/web does not exist";
constexpr std::string_view kServiceIsUnchanged = "check that Service shop/web is unchanged";

void expect_plan(World& world, std::string_view writes, std::string_view checks) {
  EXPECT_EQ(world.reconcile(), writes);
  EXPECT_EQ(world.checks(), checks) << writes;
}

TEST(LiveReads, ProveThatTheServiceOfEndpointsIsGone) {
  World world("endpoint", {service(), pod(1)});
  expect_plan(world, "create web", "");
  world.erase("Pod", "p1");
  expect_plan(world, "update web", "");
  world.erase("Service", "web");
  expect_plan(world, "delete web", kServiceIsGone);
}

TEST(LiveReads, ProveTheServiceOfADeletedSlice) {
  World world("endpointslice", {service(), pod(1), pod(2)}, 1);
  expect_plan(world, "create s1, create s2", "");
  world.put(pod(1, kUnready));
  expect_plan(world, "update s1", "");
  world.erase("Pod", "p2");
  expect_plan(world, "delete s2", kServiceIsUnchanged);
  world.put(service("{metadata: {uid: web-2}}"));
  expect_plan(world, "create s3, delete s1", kServiceIsUnchanged);
}

TEST(LiveReads, ProveWhateverEndedTheMirroring) {
  const Object endpoints =
      manual_endpoints("{metadata: {uid: e1}, subsets: [{addresses: [{ip: 1.1.1.1}]}]}");
  World mirrored("endpointslicemirroring", {service("{spec: {selector: null}}"), endpoints});
  expect_plan(mirrored, "create s1", "");

  const std::string_view unchanged = "check that Endpoints shop/web is unchanged";
  for (const auto& [change, checks] :
       {std::pair(service(), kServiceIsUnchanged),
        std::pair(endpoints.without({"subsets"}), unchanged),
        std::pair(endpoints.with_label("endpointslice.kubernetes.io/skip-mirror", "true"),
                  unchanged)}) {
    World world = mirrored;
    world.put(change);
    expect_plan(world, "delete s1", checks);
  }
  for (const std::string_view kind : {"Service", "Endpoints"}) {
    World world = mirrored;
    world.erase(kind, "web");
    expect_plan(world, "delete s1", fmt::format("check that {} shop/web does not exist", kind));
  }
}

}  // namespace
}  // namespace keelson::endpoints::test

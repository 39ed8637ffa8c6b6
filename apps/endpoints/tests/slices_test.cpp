#include <gtest/gtest.h>

#include "keelson/base/text.h"

#include "apps/endpoints/tests/world.h"

namespace keelson::endpoints::test {
namespace {

// As in "1 2 3; 4": the Pods of each slice.
std::string pods_by_slice(const World& world) {
  std::vector<std::string> slices;
  for (const Object& slice : world.all("EndpointSlice")) {
    std::vector<std::string> pods;
    for (const Value& endpoint : slice["endpoints"].items()) {
      pods.emplace_back(endpoint["targetRef"]["name"].as_string().substr(1));
    }
    slices.push_back(join(pods, " "));
  }
  return join(slices, "; ");
}

TEST(Slices, ArePackedWithFewWrites) {
  struct Step {
    std::vector<int> added;
    std::vector<int> removed;
    std::string_view writes;
    std::string_view slices;
  };
  const Step steps[] = {
      {{}, {}, "create s1", ""},
      {{10, 11, 12, 13, 14, 15, 16, 17, 18},
       {},
       "create s2, create s3, update s1",
       "10 11 12 13; 14 15 16 17; 18"},
      // Nothing is rebalanced.
      {{}, {10, 14, 15}, "update s1, update s2", "11 12 13; 16 17; 18"},
      // The tightest slice that takes them all.
      {{20, 21}, {}, "update s2", "11 12 13; 16 17 20 21; 18"},
      // A slice that changes anyway comes before a tighter one.
      {{22}, {16, 17}, "update s2", "11 12 13; 20 21 22; 18"},
      // One new slice rather than three updates.
      {{23, 24, 25, 26}, {}, "create s4", "11 12 13; 20 21 22; 18; 23 24 25 26"},
      {{}, {18}, "delete s3", "11 12 13; 20 21 22; 23 24 25 26"},
      {{30, 31}, {23, 24, 25, 26}, "update s4", "11 12 13; 20 21 22; 30 31"},
      {{}, {11, 12, 13, 20, 21, 22, 30, 31}, "update s1, delete s2, delete s4", ""},
  };
  World world("endpointslice", {service()}, 4);
  for (const Step& step : steps) {
    for (const int number : step.added) world.put(pod(number));
    for (const int number : step.removed) world.erase("Pod", fmt::format("p{}", number));
    EXPECT_EQ(world.reconcile(), step.writes);
    ASSERT_EQ(pods_by_slice(world), step.slices);
  }
}

TEST(Slices, AreMendedAfterOutsideEdits) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"{metadata: {annotations: {theirs: kept}}}", ""},
      {"{metadata: {labels: {stray: label}}}", "update s1"},
      {"{ports: [{name: http, port: 1, protocol: TCP}]}", "update s1"},
      {"{endpoints: [{addresses: [10.9.9.9]}]}", "update s1"},
      {"{metadata: {labels: {endpointslice.kubernetes.io/managed-by: other}}}", "create s2"},
      {kDeleting, "create s2"},
      {"{metadata: {ownerReferences: [{kind: Service, uid: web-0, controller: true}]}}",
       "create s2, delete s1"},
      {"{addressType: IPv6}", "create s2, delete s1"},
  };
  for (const auto& [edit, writes] : cases) {
    World world("endpointslice", {service(), pod(1)});
    world.reconcile();
    world.put(patched(world.all("EndpointSlice").at(0), edit));
    EXPECT_EQ(world.reconcile(), writes) << edit;
    EXPECT_TRUE(describe_slices(world).ends_with("IPv4 http:8080 | 10.1.0.1")) << edit;
  }
}

TEST(Slices, ThatWereCreatedTwiceBecomeOne) {
  for (const std::string_view selector : {"{}", "{spec: {selector: {app: none}}}"}) {
    World world("endpointslice", {service(selector), pod(1)});
    world.reconcile();
    world.put(patched(world.all("EndpointSlice").at(0), "{metadata: {name: twin}}"));
    EXPECT_EQ(world.reconcile(), "delete twin");
  }
}

TEST(Slices, AreNotCreatedForAServiceThatIsBeingDeleted) {
  World world("endpointslice", {service(), pod(1)}, 1);
  world.reconcile();
  world.put(service(kDeleting));
  world.put(pod(1, kUnready));
  world.put(pod(2));
  EXPECT_EQ(world.reconcile(), "update s1");
}

TEST(Slices, WaitForAPodsNode) {
  World world("endpointslice", {service(), pod(1), pod(2, "{spec: {nodeName: b}}")});
  world.reconcile();
  EXPECT_EQ(pods_by_slice(world), "1");
  EXPECT_EQ(world.notices(), "FailedToUpdateEndpointSlices");
  world.put(node("b"));
  world.reconcile();
  EXPECT_EQ(pods_by_slice(world), "1 2");
  EXPECT_EQ(world.notices(), "");
}

}  // namespace
}  // namespace keelson::endpoints::test

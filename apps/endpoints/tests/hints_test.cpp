#include <gtest/gtest.h>

#include <random>

#include "apps/endpoints/tests/world.h"

namespace keelson::endpoints::test {
namespace {

constexpr std::string_view kAuto =
    "{metadata: {annotations: {service.kubernetes.io/topology-mode: Auto}}}";

Object pod_on(int number, char node_name) {
  return pod(number).with({"spec", "nodeName"}, std::string(1, node_name));
}

// Has the Nodes a, b and c, and a Pod on each Node that `placement` names.
World zoned_world(std::string_view placement, std::int64_t slice_size = 100) {
  World world("endpointslice", {service(kAuto), node("b"), node("c")}, slice_size);
  int number = 10;
  for (const char node_name : placement) world.put(pod_on(number++, node_name));
  return world;
}

// For each endpoint, the letter of the zone that it serves, or "-".
std::string served_zones(const World& world) {
  std::string letters;
  for (const Object& slice : world.all("EndpointSlice")) {
    for (const Value& endpoint : slice["endpoints"].items()) {
      const std::string_view zone = endpoint["hints"]["forZones"][0]["name"].as_string();
      letters += zone.empty() ? '-' : zone.back();
    }
  }
  return letters;
}

TEST(Hints, FollowTheTrafficDistribution) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"{spec: {trafficDistribution: PreferClose}}", "10.1.0.1(for-za) 10.1.0.2(unready) 10.1.0.3"},
      {"{spec: {trafficDistribution: PreferSameNode}}",
       "10.1.0.1(for-a,for-za) 10.1.0.2(unready) 10.1.0.3(for-b)"},
      {"{spec: {trafficDistribution: PreferSameZone}}",
       "10.1.0.1(for-za) 10.1.0.2(unready) 10.1.0.3"},
      {R"({spec: {trafficDistribution: PreferClose},
           metadata: {annotations: {service.kubernetes.io/topology-mode: auto}}})",
       "10.1.0.1 10.1.0.2(unready) 10.1.0.3"},
      {R"({spec: {trafficDistribution: PreferClose},
           metadata: {annotations: {service.kubernetes.io/topology-mode: Auto,
                                    service.kubernetes.io/topology-aware-hints: Disabled}}})",
       "10.1.0.1(for-za) 10.1.0.2(unready) 10.1.0.3"},
      {"{}", "10.1.0.1 10.1.0.2(unready) 10.1.0.3"},
  };
  World world("endpointslice",
              {node("b", "{metadata: {labels: null}}"), pod(1), pod(2, kUnready), pod_on(3, 'b')});
  for (const auto& [patch, endpoints] : cases) {
    world.put(service(patch));
    world.reconcile();
    EXPECT_EQ(describe_slices(world), fmt::format("IPv4 http:8080 | {}", endpoints)) << patch;
  }
}

TEST(Hints, ShareEndpointsByZoneCapacity) {
  struct Case {
    std::string_view placement;
    std::string_view node_c;
    std::string_view zones;
  };
  const Case cases[] = {
      {"abc", "{}", "abc"},
      {"aaaaab", "{}", "cbcaab"},
      {"ab", "{}", "--"},
      {"aabc", "{}", "----"},
      {"aabb", "{status: {allocatable: {cpu: 8000m}}}", "cacb"},
      {"ab", "{status: {conditions: null}}", "ab"},
      {"ab", "{metadata: {labels: {node-role.kubernetes.io/control-plane: ''}}}", "ab"},
      {"aab", "{metadata: {labels: null}}", "---"},
      {"abc", "{status: {allocatable: null}}", "---"},
      {"aabc", "{metadata: {labels: null}, status: {conditions: null}}", "----"},
  };
  for (const Case& test : cases) {
    SCOPED_TRACE(fmt::format("{} {}", test.placement, test.node_c));
    World world = zoned_world(test.placement);
    world.put(node("c", test.node_c));
    world.reconcile();
    EXPECT_TRUE(std::ranges::is_permutation(served_zones(world), test.zones))
        << served_zones(world);
    EXPECT_EQ(world.notices(), test.zones.contains('-') ? "TopologyAwareHintsDisabled"
                                                        : "TopologyAwareHintsEnabled");
  }
}

TEST(Hints, MoveOnlyWhenAZoneWouldBeOverloaded) {
  World world = zoned_world("aaaaaabbbbbbcccccc", 6);
  world.reconcile();
  world.put(node("c", "{status: {allocatable: {cpu: 4500m}}}"));
  EXPECT_EQ(world.reconcile(), "");
  world.put(node("c", "{status: {allocatable: {cpu: '16'}}}"));
  EXPECT_EQ(world.reconcile(), "update s1, update s2");
  EXPECT_EQ(served_zones(world), "cccaaacccbbbcccccc");
}

// World::reconcile() checks that a second run writes nothing. Hints that failed this could be
// rewritten for ever.
TEST(Hints, SettleAfterAnyChange) {
  std::seed_seq seed{7};
  std::mt19937 random(seed);
  World world = zoned_world("", 4);
  int hinted = 0;
  for (int step = 0; step < 300; ++step) {
    const auto node_name = static_cast<char>('a' + (random() % 3));
    const Object placed = pod_on(static_cast<int>(1 + (random() % 24)), node_name);
    world.put(random() % 4 == 0 ? patched(placed, kUnready) : placed);
    if (step % 10 == 0) {
      world.put(node(std::string(1, node_name))
                    .with({"status", "allocatable", "cpu"}, std::to_string(1 + (random() % 8))));
    }
    world.reconcile();
    hinted += served_zones(world).contains('a') ? 1 : 0;
  }
  EXPECT_GT(hinted, 150);
}

}  // namespace
}  // namespace keelson::endpoints::test

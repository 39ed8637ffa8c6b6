#include <gtest/gtest.h>

#include "apps/endpoints/tests/world.h"

namespace keelson::endpoints::test {
namespace {

Object endpoints_in(const World& world) { return world.all("Endpoints").at(0); }

TEST(Endpoints, AreAdoptedInAnyOrderAndKeepOthersAnnotations) {
  World world("endpoint", {service(R"({spec: {ports: [{name: a, protocol: TCP, targetPort: 1},
                                                      {name: b, protocol: TCP, targetPort: 2}]}})"),
                           pod(1), pod(2), manual_endpoints(R"(
    {metadata: {labels: {endpoints.kubernetes.io/managed-by: endpoint-controller},
                annotations: {endpoints.kubernetes.io/last-change-trigger-time: then, mine: kept}},
     subsets: [{ports: [{name: b, port: 2, protocol: TCP}, {name: a, port: 1, protocol: TCP}],
                notReadyAddresses: [], addresses: [
       {ip: 10.1.0.2, nodeName: a, targetRef: {kind: Pod, namespace: shop, name: p2, uid: u2}},
       {ip: 10.1.0.1, nodeName: a,
        targetRef: {kind: Pod, namespace: shop, name: p1, uid: u1, resourceVersion: "7"}}]}]})")});
  EXPECT_EQ(world.reconcile(), "");
  world.put(pod(1, "{metadata: {uid: replaced}}"));
  EXPECT_EQ(world.reconcile(), "update web");
  EXPECT_EQ(endpoints_in(world).annotation("mine"), "kept");
}

TEST(Endpoints, WithoutAServiceAreDeletedOnlyWhenGenerated) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"{metadata: {labels: {endpoints.kubernetes.io/managed-by: endpoint-controller}}}",
       "delete web"},
      {R"({metadata: {labels: {endpoints.kubernetes.io/managed-by: endpoint-controller},
                      annotations: {control-plane.alpha.kubernetes.io/leader: me}}})",
       ""},
      {"{metadata: {labels: {endpoints.kubernetes.io/managed-by: other}}}", ""},
      {"{}", ""},
  };
  for (const auto& [patch, writes] : cases) {
    EXPECT_EQ(World("endpoint", {manual_endpoints(patch)}).reconcile(), writes) << patch;
  }
}

// Pods from `first` on, whose port "web" is `port`.
void add_pods(World& world, int first, int count, int port, std::string_view patch = "{}") {
  const Value containers =
      yaml(fmt::format("[{{ports: [{{name: web, protocol: TCP, containerPort: {}}}]}}]", port));
  for (int number = first; number < first + count; ++number) {
    world.put(pod(number, patch).with({"spec", "containers"}, containers));
  }
}

std::string subset_sizes(const World& world) {
  const Object endpoints = endpoints_in(world);
  std::string sizes;
  for (const Value& subset : endpoints["subsets"].items()) {
    sizes += fmt::format("{}+{} ", subset["addresses"].size(), subset["notReadyAddresses"].size());
  }
  return sizes.append(
      endpoints.annotation("endpoints.kubernetes.io/over-capacity").value_or("whole"));
}

TEST(Endpoints, HoldAThousandAddressesAndKeepTheChosenOnes) {
  World world("endpoint", {service("{spec: {ports: [{protocol: TCP, targetPort: web}]}}")});
  add_pods(world, 1000, 600, 1);
  add_pods(world, 2000, 300, 2);
  add_pods(world, 3000, 100, 2, kUnready);
  world.reconcile();
  EXPECT_EQ(subset_sizes(world), "600+0 300+100 whole");

  add_pods(world, 4000, 100, 1, kUnready);
  world.reconcile();
  EXPECT_EQ(subset_sizes(world), "600+50 300+50 truncated");

  add_pods(world, 5000, 300, 1);
  world.reconcile();
  EXPECT_EQ(subset_sizes(world), "750+0 250+0 truncated");

  // These sort before the chosen ones, and leave the proportion as it is.
  add_pods(world, 1, 3, 1);
  add_pods(world, 4, 1, 2);
  EXPECT_EQ(world.reconcile(), "");

  world.put(service("{spec: {selector: {app: none}}}"));
  world.reconcile();
  EXPECT_EQ(subset_sizes(world), "whole");
}

}  // namespace
}  // namespace keelson::endpoints::test

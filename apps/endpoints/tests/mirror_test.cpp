#include <gtest/gtest.h>

#include "apps/endpoints/tests/world.h"

namespace keelson::endpoints::test {
namespace {

Object written_endpoints(std::string_view subsets) {
  return manual_endpoints("{metadata: {uid: e1}}").with({"subsets"}, yaml(subsets));
}

World mirroring_world(std::string_view subsets = "[{addresses: [{ip: 1.1.1.1}]}]") {
  return {"endpointslicemirroring",
          {service("{spec: {selector: null}}"), written_endpoints(subsets)},
          3};
}

TEST(Mirroring, SplitsByFamilyAndPorts) {
  struct Case {
    std::string_view subsets;
    std::string_view slices;
    std::string_view notices;
  };
  const Case cases[] = {
      {"[]", ""},
      {R"([{ports: [{port: 1}], addresses: [{ip: 01.1.1.1}, {ip: 'FD00::01'}],
            notReadyAddresses: [{ip: 2.2.2.2}]}])",
       "IPv4 :1 | 1.1.1.1 2.2.2.2(unready); IPv6 :1 | fd00::1"},
      {R"([{ports: [{name: a, port: 1}, {name: b, port: 2}], addresses: [{ip: 1.1.1.1}]},
           {ports: [{name: a, port: 1}], addresses: [{ip: 2.2.2.2}]}])",
       "IPv4 a:1 | 1.1.1.1 2.2.2.2; IPv4 b:2 | 1.1.1.1"},
      {R"([{ports: [{name: a, port: 1, appProtocol: x}, {name: b, port: 2}],
            addresses: [{ip: 1.1.1.1}]},
           {ports: [{name: a, port: 1, appProtocol: x}], addresses: [{ip: 2.2.2.2}]}])",
       "IPv4 a:1 | 2.2.2.2; IPv4 a:1 b:2 | 1.1.1.1"},
      {R"([{ports: [{port: 1}], addresses: [{ip: 1.1.1.1}]},
           {ports: [{port: 2}], addresses: [{ip: 1.1.1.1}]}])",
       "IPv4 :1 | 1.1.1.1; IPv4 :2 | 1.1.1.1"},
      {"[{addresses: [{ip: 1.1.1.1}], notReadyAddresses: [{ip: 1.1.1.1}]}]",
       "IPv4 | 1.1.1.1(unready)"},
      {"[{addresses: [{ip: nonsense}, {ip: 1.1.1.1}]}]", "IPv4 | 1.1.1.1", "InvalidIPAddress"},
      {R"([{addresses: [{ip: 4.4.4.4}, {ip: 3.3.3.3}],
            notReadyAddresses: [{ip: 2.2.2.2}, {ip: 1.1.1.1}]}])",
       "IPv4 | 1.1.1.1(unready) 3.3.3.3 4.4.4.4", "TooManyAddressesToMirror"},
  };
  for (const Case& test : cases) {
    World world = mirroring_world(test.subsets);
    world.reconcile();
    EXPECT_EQ(describe_slices(world), test.slices) << test.subsets;
    EXPECT_EQ(world.notices(), test.notices) << test.subsets;
  }
}

TEST(Mirroring, CopiesMetadataAndFollowsItsOwner) {
  World world = mirroring_world();
  world.reconcile();
  world.put(patched(world.all("Endpoints").at(0), R"({metadata: {uid: e2, labels: {team: blue},
      annotations: {note: copied, endpoints.kubernetes.io/last-change-trigger-time: then,
                    kubectl.kubernetes.io/last-applied-configuration: long}}})"));
  EXPECT_EQ(world.reconcile(), "update s1");
  EXPECT_EQ(world.all("EndpointSlice").at(0).metadata(), yaml(R"(
    {namespace: shop, name: s1, generateName: web-, annotations: {note: copied},
     labels: {team: blue, kubernetes.io/service-name: web,
              endpointslice.kubernetes.io/managed-by: endpointslicemirroring-controller.k8s.io},
     ownerReferences: [{apiVersion: v1, kind: Endpoints, name: web, uid: e2, controller: true,
                        blockOwnerDeletion: true}]})"));
}

TEST(Mirroring, EndsWhenItShouldNotHaveBegun) {
  const Object endpoints = mirroring_world().all("Endpoints").at(0);
  for (const Object& change :
       {service(), endpoints.with_label("endpointslice.kubernetes.io/skip-mirror", "true"),
        endpoints.with_annotation("control-plane.alpha.kubernetes.io/leader", "")}) {
    World world = mirroring_world();
    world.reconcile();
    world.put(change);
    EXPECT_EQ(world.reconcile(), "delete s1") << change.value();
  }
  for (const std::string_view kind : {"Service", "Endpoints"}) {
    World world = mirroring_world();
    world.reconcile();
    world.erase(kind, "web");
    EXPECT_EQ(world.reconcile(), "delete s1") << kind;
  }
}

}  // namespace
}  // namespace keelson::endpoints::test

#include <gtest/gtest.h>

#include "apps/endpoints/tests/world.h"

// What the Endpoints and the EndpointSlice controller each make of the same Service and Pods.
namespace keelson::endpoints::test {
namespace {

struct Selection {
  std::string_view name;
  std::string_view service;
  // Patches for p1, p2 and so on.
  std::vector<std::string_view> pods;
  std::string_view subsets;
  std::string_view slices;
  std::string_view notices;
};

constexpr std::string_view kNamedPorts = R"({spec: {ports: [
    {name: http, port: 80, protocol: TCP, targetPort: web},
    {name: dns, port: 53, protocol: UDP, targetPort: dns}]}})";
constexpr std::string_view kDualPod = "{status: {podIPs: [{ip: 010.1.0.1}, {ip: 'FD00::01'}]}}";

std::vector<Selection> selections() {
  return {
      {"no Pods", "{}", {}, "", "IPv4 |"},
      {"readiness",
       "{}",
       {"{}", kUnready, kDeleting, "{status: {conditions: null}}"},
       "http:8080 | 10.1.0.1 10.1.0.2(unready) 10.1.0.4(unready)",
       "IPv4 http:8080 | 10.1.0.1 10.1.0.2(unready) 10.1.0.3(unready,serving,terminating) "
       "10.1.0.4(unready)"},
      {"publishing what is not ready",
       "{spec: {publishNotReadyAddresses: true}}",
       {kUnready, kDeleting, "{spec: {nodeName: lost}}"},
       "http:8080 | 10.1.0.1 10.1.0.2 10.1.0.3",
       "IPv4 http:8080 | 10.1.0.1(not-serving) 10.1.0.2(terminating) 10.1.0.3"},
      {"Pods that do not count",
       "{}",
       {"{status: {phase: Succeeded}}", "{status: {phase: Failed}}", "{status: {podIPs: null}}",
        "{metadata: {namespace: other}}", "{metadata: {labels: {app: db}}}"},
       "",
       "IPv4 |"},
      {"named ports go by protocol, and sidecars count",
       kNamedPorts,
       {R"({spec: {containers: [{ports: [{name: web, containerPort: 1, protocol: TCP}]}],
                   initContainers: [{restartPolicy: Always,
                                     ports: [{name: dns, containerPort: 2, protocol: UDP}]}]}})",
        R"({spec: {containers: [{ports: [{name: dns, containerPort: 2, protocol: TCP},
                                         {name: web, containerPort: 1, protocol: TCP}]}]}})",
        "{spec: {initContainers: [{ports: [{name: web, containerPort: 1, protocol: TCP}]}]}}"},
       "dns:2 | 10.1.0.1; http:1 | 10.1.0.1 10.1.0.2",
       "IPv4 | 10.1.0.3; IPv4 dns:2 http:1 | 10.1.0.1; IPv4 http:1 | 10.1.0.2"},
      {"headless without ports",
       "{spec: {clusterIP: None, ports: null}}",
       {"{}"},
       "| 10.1.0.1",
       "IPv4 | 10.1.0.1"},
      {"dual stack",
       "{spec: {ipFamilies: [IPv6, IPv4]}}",
       {kDualPod, "{}"},
       "http:8080 | fd00::1",
       "IPv4 http:8080 | 10.1.0.1 10.1.0.2; IPv6 http:8080 | fd00::1"},
      {"a family without Pods",
       "{spec: {ipFamilies: [IPv4, IPv6]}}",
       {"{}"},
       "http:8080 | 10.1.0.1",
       "IPv4 http:8080 | 10.1.0.1; IPv6 |"},
      {"bad addresses harm no other Pod",
       "{}",
       {"{status: {podIPs: [{ip: nonsense}]}}", "{status: {podIPs: [{ip: 127.0.0.1}]}}", "{}"},
       "http:8080 | 10.1.0.3",
       "IPv4 http:8080 | 10.1.0.3",
       "InvalidIPAddress, InvalidIPAddress"},
      {"Pods on one host's network",
       "{}",
       {"{}", "{status: {podIPs: [{ip: 10.1.0.1}]}}"},
       "http:8080 | 10.1.0.1 10.1.0.1",
       "IPv4 http:8080 | 10.1.0.1 10.1.0.1"},
  };
}

TEST(Selection, GivesTheseEndpointsAndSlices) {
  for (const Selection& selection : selections()) {
    SCOPED_TRACE(selection.name);
    std::vector<Object> objects = {service(selection.service)};
    for (const std::string_view patch : selection.pods) {
      objects.push_back(pod(static_cast<int>(objects.size()), patch));
    }
    World classic("endpoint", objects);
    ASSERT_EQ(classic.reconcile(), "create web");
    EXPECT_EQ(describe_subsets(classic.all("Endpoints").front()), selection.subsets);
    EXPECT_EQ(classic.notices(), selection.notices);

    World sliced("endpointslice", objects);
    sliced.reconcile();
    EXPECT_EQ(describe_slices(sliced), selection.slices);
    EXPECT_EQ(sliced.notices(), selection.notices);
  }
}

TEST(Selection, LeavesEarlierOutputOnceTheServiceSelectsNothing) {
  for (const char* controller : {"endpoint", "endpointslice"}) {
    for (const char* patch : {"{spec: {selector: null}}", "{spec: {type: ExternalName}}"}) {
      World world(controller, {service(), pod(1)});
      ASSERT_NE(world.reconcile(), "");
      world.put(service(patch));
      world.put(pod(2));
      EXPECT_EQ(world.reconcile(), "") << controller << patch;
    }
  }
}

TEST(Selection, WritesEveryField) {
  const std::vector<Object> objects = {
      service(R"({metadata: {labels: {team: blue, kubernetes.io/service-name: other}},
                  spec: {clusterIP: None, ports: [
                    {name: h, port: 80, protocol: TCP, targetPort: 81, appProtocol: h2c}]}})"),
      pod(1, "{spec: {hostname: one, subdomain: web}}"),
      pod(2, "{spec: {hostname: two, subdomain: other}}")};
  World classic("endpoint", objects);
  classic.reconcile();
  EXPECT_EQ(classic.all("Endpoints").at(0).value(), yaml(R"(
    {apiVersion: v1, kind: Endpoints,
     metadata: {namespace: shop, name: web,
       annotations: {endpoints.kubernetes.io/last-change-trigger-time: "2025-01-01T00:00:00Z"},
       labels: {team: blue, kubernetes.io/service-name: other, service.kubernetes.io/headless: "",
                endpoints.kubernetes.io/managed-by: endpoint-controller}},
     subsets: [{ports: [{name: h, port: 81, protocol: TCP, appProtocol: h2c}], addresses: [
       {ip: 10.1.0.1, nodeName: a, hostname: one,
        targetRef: {kind: Pod, namespace: shop, name: p1, uid: u1}},
       {ip: 10.1.0.2, nodeName: a, targetRef: {kind: Pod, namespace: shop, name: p2, uid: u2}}]}]})"));

  World sliced("endpointslice", {objects[0], objects[1]});
  sliced.reconcile();
  EXPECT_EQ(sliced.all("EndpointSlice").at(0).value(), yaml(R"(
    {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice,
     metadata: {namespace: shop, name: s1, generateName: web-,
       annotations: {endpoints.kubernetes.io/last-change-trigger-time: "2025-01-01T00:00:00Z"},
       labels: {team: blue, kubernetes.io/service-name: web, service.kubernetes.io/headless: "",
                endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io},
       ownerReferences: [{apiVersion: v1, kind: Service, name: web, uid: web-1, controller: true,
                          blockOwnerDeletion: true}]},
     addressType: IPv4, ports: [{name: h, port: 81, protocol: TCP, appProtocol: h2c}],
     endpoints: [{addresses: [10.1.0.1], nodeName: a, zone: za, hostname: one,
                  conditions: {ready: true, serving: true, terminating: false},
                  targetRef: {kind: Pod, namespace: shop, name: p1, uid: u1}}]})"));
}

TEST(Selection, TheTriggerTimeIsThatOfThePodsThatChanged) {
  for (const auto& [controller, kind] :
       {std::pair("endpoint", "Endpoints"), std::pair("endpointslice", "EndpointSlice")}) {
    World world(controller, {service(), pod(1), pod(2)});
    const auto time_after_reconcile = [&] {
      world.reconcile();
      const Object output = world.all(kind).at(0);
      return std::string(
          output.annotation("endpoints.kubernetes.io/last-change-trigger-time").value_or("none"));
    };
    EXPECT_EQ(time_after_reconcile(), "2025-01-01T00:00:00Z") << kind;
    world.put(pod(2, kUnready));
    EXPECT_EQ(time_after_reconcile(), "2025-03-01T00:00:00Z") << kind;
    world.erase("Pod", "p1");
    EXPECT_EQ(time_after_reconcile(), "none") << kind;
  }
}

}  // namespace
}  // namespace keelson::endpoints::test

#include "apps/endpoints/tests/cluster/history.h"

namespace keelson::endpoints::test {
namespace {

constexpr int kNodes = 5;
constexpr int kPods = 36;
constexpr int kServices = 8;
constexpr int kManualServices = 3;

void append(Steps& steps, const Steps& more) {
  steps.insert(steps.end(), more.begin(), more.end());
}

Object named(const Object& object, std::string_view prefix, int number) {
  return object.with({"metadata", "name"}, fmt::format("{}{}", prefix, number));
}

}  // namespace

int History::below(int bound) { return static_cast<int>(random_() % static_cast<unsigned>(bound)); }

std::string_view History::one_of(std::initializer_list<std::string_view> choices) {
  return *(choices.begin() + below(static_cast<int>(choices.size())));
}

// kube-controller-manager overlooks a change of a Node's CPU, so the CPU follows from the name and
// never changes.
Object History::random_node(int number) {
  Object made = node(fmt::format("n{}", number));
  made = made.with_label("topology.kubernetes.io/zone", number % 2 == 0 ? "east" : "west");
  made = made.with({"status", "allocatable", "cpu"}, number % 2 == 0 ? "2" : "3");
  return patched(made, one_of({"{}", "{}", "{}", kUnready,
                               "{metadata: {labels: {topology.kubernetes.io/zone: north}}}",
                               "{metadata: {labels: {topology.kubernetes.io/zone: ''}}}"}));
}

Value History::random_pod_status(int number) {
  const std::string ips =
      fmt::format(fmt::runtime(one_of({"[{{ip: 10.1.0.{0}}}, {{ip: 'fd00::{0}'}}]",
                                       "[{{ip: 10.1.0.{0}}}, {{ip: 'fd00::{0}'}}]",
                                       "[{{ip: 'FD00:0::{0}'}}, {{ip: 010.2.0.{0}}}]",
                                       "[{{ip: 10.1.0.{0}}}]", "[{{ip: 10.3.0.1}}]"})),
                  number + 1);
  const Value status = pod(0, one_of({"{}", "{}", "{}", kUnready}))["status"];
  return status.with("podIPs", yaml(ips)).with("podIP", yaml(ips)[0]["ip"]);
}

Object History::random_pod(int number) {
  Object made = pod(number, one_of({"{}", "{spec: {hostname: one, subdomain: s0}}",
                                    "{spec: {hostname: two, subdomain: s1}}"}));
  made = patched(made, one_of({"{}",
                               R"({spec: {containers: [{name: main, image: main, ports: [
                                    {name: web, containerPort: 8080}]}]}})",
                               R"({spec: {containers: [{name: main, image: main, ports: [
                                    {name: web, containerPort: 9090},
                                    {name: dns, containerPort: 53, protocol: UDP}]}]}})",
                               R"({spec: {initContainers: [
                                    {name: once, image: main, ports: [{name: dns, containerPort: 54}]},
                                    {name: side, image: main, restartPolicy: Always,
                                     ports: [{name: web, containerPort: 8080}]}]}})"}));
  made = made.with({"spec", "nodeName"}, fmt::format("n{}", below(kNodes)));
  made = made.with_label("app", one_of({"web", "web", "db"}));
  made = made.with_label("tier", one_of({"blue", "green"}));
  return made.with({"status"}, random_pod_status(number));
}

Value History::random_service_patch(int number) {
  const bool is_headless = number % 4 == 0;
  switch (below(6)) {
    case 0:
      return yaml(one_of({"{spec: {selector: {app: web, tier: null}}}",
                          "{spec: {selector: {app: db, tier: null}}}",
                          "{spec: {selector: {app: web, tier: blue}}}",
                          "{spec: {selector: {app: none}}}"}));
    case 1:
      return yaml(
          one_of({"{spec: {ports: [{port: 80, targetPort: web}]}}",
                  R"({spec: {ports: [{name: a, port: 80, targetPort: web, appProtocol: h2c},
                                             {name: b, port: 53, targetPort: dns, protocol: UDP}]}})",
                  "{spec: {ports: [{name: a, port: 80, targetPort: web}, {name: b, port: 1}]}}",
                  is_headless ? "{spec: {ports: null}}" : "{spec: {ports: [{port: 2}]}}"}));
    case 2:
      return yaml(one_of({"{spec: {trafficDistribution: PreferClose}}",
                          "{spec: {trafficDistribution: PreferSameZone}}",
                          "{spec: {trafficDistribution: PreferSameNode}}",
                          "{spec: {trafficDistribution: null}}"}));
    case 3:
      return yaml(
          one_of({"{metadata: {annotations: {service.kubernetes.io/topology-mode: Auto}}}",
                  "{metadata: {annotations: {service.kubernetes.io/topology-mode: null}}}"}));
    case 4:
      return yaml(one_of(
          {"{spec: {ipFamilyPolicy: RequireDualStack}}", "{spec: {ipFamilyPolicy: SingleStack}}"}));
    default:
      return yaml(one_of({"{spec: {publishNotReadyAddresses: true}}",
                          "{spec: {publishNotReadyAddresses: false}}",
                          "{metadata: {labels: {team: red}}}", "{metadata: {labels: null}}"}));
  }
}

Object History::random_service(int number) {
  Object made =
      named(service(number % 4 == 0 ? "{spec: {clusterIP: None}}" : "{spec: {clusterIP: null}}"),
            "s", number);
  if (number % 3 == 2) made = patched(made, "{spec: {ipFamilies: [IPv6]}}");
  for (int edits = 0; edits < 6; ++edits) {
    made = Object(apply_merge_patch(made.value(), random_service_patch(number)));
  }
  return made;
}

Object History::random_endpoints(int number) {
  // No list is used twice: kube-controller-manager would merge the two into an invalid slice.
  const Value lists = yaml(R"([
      {addresses: [{ip: 10.4.0.1}]},
      {addresses: [{ip: 10.4.0.2, hostname: two, nodeName: n1}, {ip: 'FD00:4::01'}]},
      {addresses: [{ip: 10.4.0.3}], notReadyAddresses: [{ip: 10.4.0.1}]},
      {notReadyAddresses: [{ip: 010.4.0.4, targetRef: {kind: Pod, name: far, uid: far}}]}])");
  std::vector<Value> subsets;
  for (const Value& addresses : lists.items()) {
    if (below(2) == 0) continue;
    subsets.push_back(addresses.with(
        "ports", yaml(one_of({"[{name: a, port: 1}]", "[{name: a, port: 1}, {name: b, port: 2}]",
                              "[{name: c, port: 3, appProtocol: h2c}, {name: b, port: 2}]"}))));
  }
  const Object made = manual_endpoints(
      one_of({"{}", "{metadata: {labels: {team: red}, annotations: {note: copied}}}",
              "{metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: ''}}}",
              "{metadata: {labels: {endpointslice.kubernetes.io/skip-mirror: 'true'}}}"}));
  return named(made, "m", number).with({"subsets"}, Value::array(subsets));
}

Steps History::beginning() {
  Steps steps;
  for (int number = 0; number < kNodes; ++number) append(steps, creation_of(random_node(number)));
  for (int number = 0; number < kServices; ++number) {
    append(steps, creation_of(random_service(number)));
  }
  for (int number = 0; number < kPods; ++number) append(steps, creation_of(random_pod(number)));
  for (int number = 0; number < kManualServices; ++number) {
    append(steps,
           creation_of(named(service("{spec: {clusterIP: null, selector: null}}"), "m", number)));
    append(steps, creation_of(random_endpoints(number)));
  }
  return steps;
}

Steps History::pod_event() {
  const int number = below(kPods);
  const std::string path = path_of("pods", fmt::format("p{}", number));
  Steps removal = {{"DELETE", path + "?gracePeriodSeconds=0"}};
  switch (below(10)) {
    case 0:
      return removal;
    case 1:
      return {{"DELETE", path}};
    case 2:
      return {{"PATCH", path,
               yaml(one_of({"{metadata: {labels: {app: db}}}", "{metadata: {labels: {app: web}}}",
                            "{metadata: {labels: {tier: null}}}"}))}};
    case 3:
      return {{"PATCH", path + "/status",
               yaml(one_of({"{status: {phase: Failed}}", "{status: {phase: Succeeded}}",
                            "{status: {podIP: null, podIPs: null}}"}))}};
    case 4:
    case 5:
    case 6:
      append(removal, creation_of(random_pod(number)));
      return removal;
    default:
      return {{"PATCH", path + "/status", Value::map({{"status", random_pod_status(number)}})}};
  }
}

Steps History::service_event() {
  const int number = below(kServices);
  const std::string path = path_of("services", fmt::format("s{}", number));
  const int choice = below(10);
  if (choice > 2) return {{"PATCH", path, random_service_patch(number)}};
  Steps steps = {{"DELETE", path}};
  if (choice > 0) append(steps, creation_of(random_service(number)));
  return steps;
}

Steps History::node_event() {
  const int number = below(kNodes);
  Steps steps = {{"DELETE", path_of("nodes", fmt::format("n{}", number))}};
  if (below(5) > 0) append(steps, creation_of(random_node(number)));
  return steps;
}

Steps History::endpoints_event() {
  const Object endpoints = random_endpoints(below(kManualServices));
  const std::string path = path_of("endpoints", endpoints.name());
  if (below(3) > 0) return {{"PATCH", path, endpoints.value()}};
  Steps steps = {{"DELETE", path}};
  if (below(3) > 0) append(steps, creation_of(endpoints));
  return steps;
}

Steps History::next() {
  const int choice = below(20);
  if (choice < 10) return pod_event();
  if (choice < 16) return service_event();
  return choice < 17 ? node_event() : endpoints_event();
}

}  // namespace keelson::endpoints::test

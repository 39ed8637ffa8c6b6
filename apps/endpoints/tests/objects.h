#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/value/patch.h"
#include "keelson/value/yaml.h"

// Objects as the API server would give them, each changed by a merge patch in YAML.
namespace keelson::endpoints::test {

inline Value yaml(std::string_view text) {
  const auto parsed = parse_yaml(text);
  if (!parsed) fatal(fmt::format("{} in {}", parsed.error().message(), text));
  return *parsed;
}

inline Object patched(const Object& object, std::string_view patch) {
  return Object(apply_merge_patch(object.value(), yaml(patch)));
}

inline Object service(std::string_view patch = "{}") {
  return patched(Object(yaml(R"(
    {apiVersion: v1, kind: Service,
     metadata: {namespace: shop, name: web, uid: web-1, creationTimestamp: "2025-01-01T00:00:00Z"},
     spec: {clusterIP: 10.0.0.1, ipFamilies: [IPv4], selector: {app: web},
            ports: [{name: http, port: 80, protocol: TCP, targetPort: 8080}]}})")),
                 patch);
}

// "p<number>", ready on the Node "a", at 10.1.0.<number> for a small number.
inline Object pod(int number, std::string_view patch = "{}") {
  return patched(Object(yaml(fmt::format(R"(
    {{apiVersion: v1, kind: Pod,
      metadata: {{namespace: shop, name: p{0}, uid: u{0}, labels: {{app: web}}}},
      spec: {{nodeName: a, containers: [{{name: main, image: main}}]}},
      status: {{phase: Running, podIPs: [{{ip: 10.1.{1}.{2}}}], conditions: [
        {{type: Ready, status: "True", lastTransitionTime: "2025-02-01T00:00:00Z"}}]}}}})",
                                         number, number / 256, number % 256))),
                 patch);
}

// Ready, in the zone "z<name>".
inline Object node(std::string_view name, std::string_view patch = "{}") {
  return patched(Object(yaml(fmt::format(R"(
    {{apiVersion: v1, kind: Node,
      metadata: {{name: {0}, labels: {{topology.kubernetes.io/zone: z{0}}}}},
      status: {{allocatable: {{cpu: "4"}}, conditions: [{{type: Ready, status: "True"}}]}}}})",
                                         name))),
                 patch);
}

inline Object manual_endpoints(std::string_view patch) {
  return patched(
      Object(yaml("{apiVersion: v1, kind: Endpoints, metadata: {namespace: shop, name: web}}")),
      patch);
}

inline constexpr std::string_view kUnready =
    R"({status: {conditions: [
         {type: Ready, status: "False", lastTransitionTime: "2025-03-01T00:00:00Z"}]}})";
inline constexpr std::string_view kDeleting =
    R"({metadata: {deletionTimestamp: "2025-04-01T00:00:00Z"}})";

}  // namespace keelson::endpoints::test

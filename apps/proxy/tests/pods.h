#pragma once

#include "keelson/client/streams.h"
#include "keelson/value/json.h"

#include "apps/proxy/store/layout.h"

namespace keelson::proxy {

inline std::shared_ptr<const Layout> pod_layout() {
  return std::make_shared<const Layout>(resources::pods(), Value::map({{"kind", "PodList"}}));
}

// As a watch gives it.
inline Object from_wire(const std::string& text) {
  return Object(parse_json(text).value()).with_attachment(WireJson{text});
}

struct PodFacts {
  std::string ns = "shop";
  std::string name = "a";
  std::int64_t version = 1;
  std::string app = "web";
  std::string node = "n1";
  std::string filler = {};
  std::string uid = "u1";
};

inline Object wire_pod(const PodFacts& pod) {
  return from_wire(fmt::format(
      R"({{"kind":"Pod","apiVersion":"v1","metadata":{{"name":"{}","namespace":"{}","uid":"{}",)"
      R"("resourceVersion":"{}","labels":{{"app":"{}"}}}},"spec":{{"nodeName":"{}","x":"{}"}}}})",
      pod.name, pod.ns, pod.uid, pod.version, pod.app, pod.node, pod.filler));
}

}  // namespace keelson::proxy

#pragma once

#include "src/client/tests/scripted_server.h"

// What an API server says to a list or a watch.
namespace keelson::scripted {

inline std::string item(std::string_view name, int version, int data = 1) {
  return fmt::format(
      R"({{"metadata":{{"name":"{}","resourceVersion":"{}","managedFields":[{{}}]}},"data":{}}})",
      name, version, data);
}

inline std::string event(std::string_view type, std::string_view object) {
  return fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type, object);
}

inline std::string added(std::string_view name, int version) {
  return event("ADDED", item(name, version));
}
inline std::string bookmark(int version) { return event("BOOKMARK", item("", version)); }

inline std::string list_end(int version) {
  return event("BOOKMARK", fmt::format(R"({{"metadata":{{"resourceVersion":"{}","annotations":)"
                                       R"({{"k8s.io/initial-events-end":"true"}}}}}})",
                                       version));
}

inline Reply page(int version, std::string_view items = "", std::string_view token = "") {
  return ok(fmt::format(R"({{"metadata":{{"resourceVersion":"{}","continue":"{}"}},"items":[{}]}})",
                        version, token, items));
}

}  // namespace keelson::scripted

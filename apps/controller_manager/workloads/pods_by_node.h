#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/cache/snapshot.h"
#include "keelson/types/core_v1.h"

namespace keelson::controller_manager {

inline constexpr std::string_view kNodeNameIndex = "node";

// Finds Pods by spec.nodeName, which their cache must keep. Controllers share its postings.
inline Index node_name_index() {
  return {.name = std::string(kNodeNameIndex), .terms = [](const Object& pod) {
            const std::string_view node = types::core_v1::Pod(pod).spec().node_name();
            return node.empty() ? std::vector<std::string>() : std::vector{std::string(node)};
          }};
}

}  // namespace keelson::controller_manager

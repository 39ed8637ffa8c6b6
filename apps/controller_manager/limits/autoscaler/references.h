#pragma once

#include <string_view>

#include "keelson/client/api_resources.h"
#include "keelson/types/autoscaling_v2.h"

namespace keelson::controller_manager::limits {

// "apps" for "apps/v1", and nothing for "v1".
inline std::string_view group_in(std::string_view api_version) {
  return api_version.substr(0, api_version.contains('/') ? api_version.find('/') : 0);
}

// The resource of the object that an autoscaler names, in the version that the server prefers. The
// version that is named does not count, so it may be one that is no longer served.
inline Result<Resource> resource_named_by(
    types::autoscaling_v2::CrossVersionObjectReference reference, const ApiResources& served) {
  const std::string_view group = group_in(reference.api_version());
  for (const ApiResource& entry : served.entries) {
    if (entry.resource.kind == reference.kind() && entry.resource.group == group)
      return entry.resource;
  }
  return fail(R"(no matches for kind "{}" in group "{}")", reference.kind(), group);
}

}  // namespace keelson::controller_manager::limits

#pragma once

#include <cstdint>

#include "keelson/controller/controller.h"

// The scale subresource of an autoscaler's target, which no watch shows.
namespace keelson::controller_manager::limits {

// A plain value.
struct TargetScale {
  // In a dry run, a scale that may not be read is worked out from the target itself.
  static Task<Result<TargetScale>> read(Client client, Resource resource, Key key, bool is_dry_run);

  std::int64_t replicas() const { return body["spec"]["replicas"].as_integer(); }
  const Value& uid() const { return body["metadata"]["uid"]; }

  Resource resource;
  Key key;
  Value body;
};

// The reason of an error which says that the decision rests on what is no longer so.
inline constexpr std::string_view kOutdated = "Outdated";

// Sets the replicas, unless someone else has changed them since they were read. Before it scales
// down, it asks the API server whether the autoscaler is unchanged.
Task<Result<>> write_scale(View view, Client client, Object autoscaler, TargetScale scale,
                           std::int64_t replicas);

}  // namespace keelson::controller_manager::limits

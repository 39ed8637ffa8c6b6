#pragma once

#include <cstdint>
#include <string_view>

#include "keelson/value/value.h"

namespace keelson::controller_manager {

// Sets a count that the API server leaves out when it is 0. Writing that 0 would be a change at
// every run.
inline Value with_count(const Value& status, std::string_view field, std::int64_t count) {
  return count == 0 ? status.without(field) : status.with(field, count);
}

// The server drops terminatingReplicas unless it has the feature gate
// DeploymentReplicaSetTerminatingReplicas. So the field is only offered along with another change,
// until the server has kept it.
inline Value with_terminating_replicas(const Value& status, const Value& before,
                                       std::int64_t count) {
  const bool is_offered = status != before || before.contains("terminatingReplicas");
  return is_offered ? status.with("terminatingReplicas", count) : status;
}

}  // namespace keelson::controller_manager

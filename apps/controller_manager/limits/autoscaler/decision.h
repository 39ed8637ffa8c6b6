#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/controller_manager/limits/autoscaler/behavior.h"
#include "apps/controller_manager/limits/autoscaler/replicas.h"
#include "apps/controller_manager/limits/autoscaler/report.h"
#include "apps/controller_manager/limits/settings.h"

// The size that an autoscaler gives its target. Nothing here does any I/O.
namespace keelson::controller_manager::limits {

// A plain value.
struct Decision {
  std::int64_t replicas = 0;
  // Why it differs from the present size, for the Event.
  std::string reason;
  // Ends the sentence "It waits for ...". It is empty unless the autoscaler is held back.
  std::string_view awaited;
};

// The target as its scale describes it, without its Pods.
ScaleTarget scale_target_of(const Object& autoscaler, const Value& scale,
                            const LimitSettings& settings, Timestamp now);

// For a target that has no replicas, or is outside the bounds. Nothing when the metrics decide.
std::optional<Decision> decide_by_bounds(const Object& autoscaler, std::int64_t current,
                                         Report& report);

// `answers` has what MetricsClient gave for each metric. Nothing when they allow no decision: all
// have failed, or one has and the others would scale down.
std::optional<Decision> decide_by_metrics(const Object& autoscaler, const ScaleTarget& target,
                                          const std::vector<Result<Value>>& answers,
                                          Duration default_window, ScalingHistory& history,
                                          Report& report);

}  // namespace keelson::controller_manager::limits

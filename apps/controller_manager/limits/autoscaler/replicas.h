#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "keelson/cache/field_mask.h"

#include "apps/controller_manager/limits/autoscaler/samples.h"

// How many replicas would bring a metric to its target.
namespace keelson::controller_manager::limits {

// The target of an autoscaler at one moment. A plain value.
struct ScaleTarget {
  // From its scale: `spec.replicas` and `status.replicas`.
  std::int64_t replicas = 0;
  std::int64_t observed_replicas = 0;
  std::vector<Object> pods;
  Timestamp now;
  // How far the ratio of a metric to its target may be below 1, and above it.
  double tolerance_down = 0;
  double tolerance_up = 0;
  Duration cpu_initialization_period{};
  Duration initial_readiness_delay{};
};

struct Estimate {
  std::int64_t replicas = 0;
  // What was measured: the average, or for replicas_for_value() the value.
  Milli usage = 0;
  // In percent of the requests.
  std::optional<std::int64_t> utilization;
};

// These two take a sample for each Pod. One that has none counts against a change in either
// direction, and one that is not ready yet counts against scaling up. `resource` is empty for a
// custom metric.
Result<Estimate> replicas_for_average(const ScaleTarget& target, const PodSamples& samples,
                                      std::string_view resource, Milli wanted);
Result<Estimate> replicas_for_utilization(const ScaleTarget& target, const PodSamples& samples,
                                          std::string_view resource, std::string_view container,
                                          std::int64_t wanted_percent);
// These two take one value for the whole target.
Result<Estimate> replicas_for_value(const ScaleTarget& target, Milli value, Milli wanted);
Estimate replicas_for_share(const ScaleTarget& target, Milli value, Milli wanted_for_each);

// What they read of Pods. Only the metrics of resources need more than readiness.
FieldMask scaled_pod_fields(bool for_resource_metrics);

}  // namespace keelson::controller_manager::limits

#pragma once

#include <cstdint>
#include <string>

#include "keelson/types/autoscaling_v2.h"

#include "apps/controller_manager/limits/autoscaler/replicas.h"

namespace keelson::controller_manager::limits {

// What one of an autoscaler's metrics asks for. A plain value.
struct Proposal {
  // `items` is what MetricsClient gave. An error's reason is the one for the condition and the
  // Event, such as "FailedGetResourceMetric".
  static Result<Proposal> of(types::autoscaling_v2::MetricSpec metric, const Result<Value>& items,
                             const ScaleTarget& target, std::string_view ns);

  std::int64_t replicas = 0;
  // Names the metric in messages.
  std::string source;
  // Its entry in status.currentMetrics.
  Value status;
};

// Whether it has a metric of the type Resource or ContainerResource.
bool has_resource_metric(const Object& autoscaler);

}  // namespace keelson::controller_manager::limits

#include "apps/controller_manager/limits/settings.h"

#include <cmath>

#include "keelson/base/text.h"
#include "keelson/expr/strings.h"

namespace keelson::controller_manager {

std::vector<Flag> LimitSettings::flags() {
  return {{"horizontal-pod-autoscaler-sync-period", &autoscaler_sync_period,
           "How often each autoscaler reads its metrics"},
          {"horizontal-pod-autoscaler-downscale-stabilization", &downscale_stabilization,
           "An autoscaler does not scale below what it has recommended within this time"},
          {"horizontal-pod-autoscaler-cpu-initialization-period", &cpu_initialization_period,
           "For this long after a Pod starts, its CPU counts only if measured while it was ready"},
          {"horizontal-pod-autoscaler-initial-readiness-delay", &initial_readiness_delay,
           "A Pod that has been unready since this soon after its start has never been ready"},
          {"horizontal-pod-autoscaler-tolerance", &tolerance_flag,
           "How far the ratio of a metric to its target may be from 1 without scaling"},
          {"resource-quota-sync-period", &quota_sync_period,
           "No effect: keelson counts a quota's usage at every change"}};
}

Result<> LimitSettings::complete() {
  const std::optional<double> parsed = expr::parse_real(tolerance_flag);
  if (!parsed || !std::isfinite(*parsed) || *parsed < 0) {
    return fail("--horizontal-pod-autoscaler-tolerance: {} is not a number of 0 or more",
                quote(tolerance_flag));
  }
  tolerance = *parsed;
  if (autoscaler_sync_period <= 0s)
    return fail("--horizontal-pod-autoscaler-sync-period must be more than 0");
  for (const auto& [name, duration] :
       {std::pair("sync-period", autoscaler_sync_period),
        std::pair("downscale-stabilization", downscale_stabilization),
        std::pair("cpu-initialization-period", cpu_initialization_period),
        std::pair("initial-readiness-delay", initial_readiness_delay)}) {
    if (duration < 0s || duration > 8760h)
      return fail("--horizontal-pod-autoscaler-{} must be from 0 to a year", name);
  }
  return {};
}

}  // namespace keelson::controller_manager

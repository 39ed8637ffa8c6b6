#include "apps/controller_manager/descriptor.h"
#include "apps/controller_manager/limits/autoscaler/controller.h"
#include "apps/controller_manager/limits/policy_status/controller.h"
#include "apps/controller_manager/limits/quota/controller.h"

namespace keelson::controller_manager {

// The original's autoscaler has the rate limit once for scales, once for metrics and once for its
// statuses.
// clang-format off
std::vector<Descriptor> limit_descriptors() {
  return {
      {{"resourcequota-controller", "resourcequota"}, "resourcequota-controller",
       "resourcequota-controller", "resourcequota_primary", "concurrent-resource-quota-syncs", 5,
       from<limits::quota_controller, &Settings::kinds, &Settings::limits>, 1, 1, true},
      {{"horizontal-pod-autoscaler-controller", "horizontalpodautoscaling"},
       "horizontal-pod-autoscaler", "horizontal-pod-autoscaler", "horizontalpodautoscaler",
       "concurrent-horizontal-pod-autoscaler-syncs", 5,
       from<limits::autoscaler_controller, &Settings::kinds, &Settings::limits>, 3, 3, true},
      {.name = {"validatingadmissionpolicy-status-controller", ""},
       .service_account = "validatingadmissionpolicy-status-controller",
       .event_source = "validatingadmissionpolicy-status",
       .workqueue = "validatingadmissionpolicy-status",
       .workers_flag = "concurrent-validating-admission-policy-status-syncs", .workers = 5,
       .make = from<limits::policy_status_controller>,
       .field_manager = "validatingadmissionpolicy-status"},
  };
}
// clang-format on

}  // namespace keelson::controller_manager

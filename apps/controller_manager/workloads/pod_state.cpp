#include "apps/controller_manager/workloads/pod_state.h"

#include "keelson/types/core_v1.h"

#include "apps/controller_manager/workloads/ownership.h"

namespace keelson::controller_manager {
namespace {

// The Ready condition, if it holds.
std::optional<types::core_v1::PodCondition> readiness_of(const Object& pod) {
  for (const auto condition : types::core_v1::Pod(pod).status().conditions()) {
    if (condition.type() == "Ready" && condition.status() == "True") return condition;
  }
  return std::nullopt;
}

}  // namespace

CacheOptions workload_pod_cache() {
  const FieldSelector unfinished({{.field = "status.phase", .equal = false, .value = "Succeeded"},
                                  {.field = "status.phase", .equal = false, .value = "Failed"}});
  return {.query = {.resource = resources::pods(), .fields = unfinished},
          .indexes = {controller_index(), label_index()},
          .fields = {"metadata.labels", "metadata.ownerReferences", "metadata.creationTimestamp",
                     "metadata.annotations[controller.kubernetes.io/pod-deletion-cost]",
                     "spec.nodeName", "spec.initContainers[restartPolicy=Always].name",
                     "status.phase", "status.conditions[type=Ready].status",
                     "status.conditions[type=Ready].lastTransitionTime",
                     "status.containerStatuses.restartCount", "status.initContainerStatuses.name",
                     "status.initContainerStatuses.restartCount"},
          .may_widen = true};
}

bool has_finished(const Object& pod) {
  const std::string_view phase = types::core_v1::Pod(pod).status().phase();
  return phase == "Succeeded" || phase == "Failed";
}

bool is_active(const Object& pod) { return !has_finished(pod) && !pod.is_deleting(); }

bool is_ready(const Object& pod) { return readiness_of(pod).has_value(); }

std::optional<Timestamp> ready_since(const Object& pod) {
  const auto readiness = readiness_of(pod);
  if (!readiness) return std::nullopt;
  const Result<Timestamp> since = parse_timestamp(readiness->last_transition_time());
  return since ? std::optional(*since) : std::nullopt;
}

std::optional<Timestamp> available_from(const Object& pod, Duration min_ready) {
  // The kubelet's clock may be ahead of this one, which must not delay a Pod that has no wait.
  if (min_ready <= 0s) return is_ready(pod) ? std::optional(Timestamp::min()) : std::nullopt;
  const auto since = ready_since(pod);
  if (!since || *since > Timestamp::max() - min_ready) return std::nullopt;
  return *since + min_ready;
}

}  // namespace keelson::controller_manager

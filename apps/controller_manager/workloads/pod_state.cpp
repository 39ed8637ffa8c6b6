#include "apps/controller_manager/workloads/pod_state.h"

#include <algorithm>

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

CacheOptions owned_pod_cache(const FieldMask& more) {
  const FieldMask fields{"metadata.labels",
                         "metadata.ownerReferences",
                         "status.phase",
                         "status.reason",
                         "status.conditions[type=Ready].status",
                         "status.conditions[type=Ready].lastTransitionTime"};
  return {.query = {.resource = resources::pods()},
          .indexes = {controller_index(), label_index()},
          .fields = more.empty() ? fields : fields.merged(more),
          .may_widen = true};
}

CacheOptions workload_pod_cache() {
  CacheOptions cache = owned_pod_cache(
      {"metadata.creationTimestamp",
       "metadata.annotations[controller.kubernetes.io/pod-deletion-cost]", "spec.nodeName",
       "spec.initContainers[restartPolicy=Always].name", "status.containerStatuses.restartCount",
       "status.initContainerStatuses.name", "status.initContainerStatuses.restartCount"});
  cache.query.fields =
      FieldSelector({{.field = "status.phase", .equal = false, .value = "Succeeded"}});
  return cache;
}

bool has_finished(const Object& pod) {
  const std::string_view phase = types::core_v1::Pod(pod).status().phase();
  return phase == "Succeeded" || phase == "Failed";
}

bool was_failed_by_kubelet(const Object& pod) {
  const auto status = types::core_v1::Pod(pod).status();
  return status.phase() == "Failed" && !status.reason().empty();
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

bool Availability::includes(const Object& pod) {
  const std::optional<Timestamp> from = available_from(pod, min_ready_);
  if (!from) return false;
  if (*from <= now_) return true;
  next_change_ = std::min(*from - now_, next_change_.value_or(Duration::max()));
  return false;
}

}  // namespace keelson::controller_manager

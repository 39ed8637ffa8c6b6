#include "apps/controller_manager/disruption/disruption_target.h"

#include "keelson/types/core_v1.h"

#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager {
namespace {

// The kubelet's own condition is left alone: it ends the Pod without deleting it.
std::optional<types::core_v1::PodCondition> pending_disruption(const Object& pod) {
  for (const auto condition : types::core_v1::Pod(pod).status().conditions()) {
    if (condition.type() == "DisruptionTarget" && condition.status() == "True" &&
        condition.reason() != "TerminationByKubelet" && is_active(pod)) {
      return condition;
    }
  }
  return std::nullopt;
}

}  // namespace

Value disruption_target(const Object& pod, bool holds, Timestamp now) {
  return Value::map({{"type", "DisruptionTarget"},
                     {"status", holds ? "True" : "False"},
                     {"reason", nullptr},
                     {"message", nullptr},
                     {"lastTransitionTime", format_timestamp(now)},
                     {"observedGeneration", types::core_v1::Pod(pod).metadata().generation()}});
}

Result<Plan> reconcile_disruption_target(const Object& pod, View& view) {
  const auto condition = pending_disruption(pod);
  if (!condition) return Plan();
  const Timestamp now = view.time();
  const Timestamp stale_at =
      seconds_after(time_in(condition->last_transition_time()).value_or(Timestamp()), 120);
  if (stale_at > now) {
    return Plan()
        .requeue_after(stale_at - now)
        .waiting_for("its deletion, or else clears DisruptionTarget at " +
                     format_timestamp(stale_at));
  }
  const Value conditions = Value::array({disruption_target(pod, false, now)});
  return Plan().patch(pod, Value().with({"status", "conditions"}, conditions),
                      {.type = PatchType::strategic, .subresource = "status"});
}

Controller disruption_target_controller() {
  return {.name = "disruption-target",
          .resource = resources::pods(),
          .reconcile = ObjectReconciler(reconcile_disruption_target),
          .wanted = [](const Object& pod) { return pending_disruption(pod).has_value(); },
          .caches = {{.query = {.resource = resources::pods(),
                                .fields = workload_pod_cache().query.fields},
                      .fields = {"metadata.generation", "status.phase",
                                 "status.conditions[type=DisruptionTarget].status",
                                 "status.conditions[type=DisruptionTarget].reason",
                                 "status.conditions[type=DisruptionTarget].lastTransitionTime"},
                      .may_widen = true}}};
}

}  // namespace keelson::controller_manager

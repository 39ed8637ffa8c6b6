#include "apps/controller_manager/replicaset/status.h"

#include "keelson/types/apps_v1.h"

#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/status.h"

namespace keelson::controller_manager {
namespace {

constexpr std::string_view kReplicaFailure = "ReplicaFailure";

struct PodCounts {
  std::int64_t active = 0;
  std::int64_t fully_labeled = 0;
  std::int64_t ready = 0;
  std::int64_t available = 0;
  std::int64_t terminating = 0;
};

PodCounts count_pods(types::apps_v1::ReplicaSetSpec spec, const std::vector<Object>& pods,
                     Availability& availability) {
  const LabelSelector all_labels = LabelSelector::from_labels(spec.template_().metadata().labels());
  PodCounts counts;
  for (const Object& pod : pods) {
    if (has_finished(pod)) continue;
    if (pod.is_deleting()) {
      ++counts.terminating;
      continue;
    }
    ++counts.active;
    if (all_labels.matches(pod.labels())) ++counts.fully_labeled;
    if (is_ready(pod)) ++counts.ready;
    if (availability.includes(pod)) ++counts.available;
  }
  return counts;
}

// The condition for the last run's failure, if that was to do what is still needed. It is no
// failure that the namespace is going away, or that a Pod was replaced before it could be deleted.
Value new_failure_condition(std::int64_t missing, const View& view) {
  const std::optional<Failure> failure = view.last_failure();
  if (!failure || failure->error.reason() == "NamespaceTerminating") return {};
  const Error& error = failure->error;
  const bool of_create = missing > 0 && failure->verb == Write::Verb::create;
  const bool of_delete = missing < 0 && failure->verb == Write::Verb::remove && error.code() != 409;
  if (!of_create && !of_delete) return {};
  return Value::map({{"type", kReplicaFailure},
                     {"status", "True"},
                     {"reason", of_create ? "FailedCreate" : "FailedDelete"},
                     {"message", (of_create ? "" : "unable to delete pods: ") + error.message()},
                     {"lastTransitionTime", format_timestamp(view.time())}});
}

// A ReplicaFailure that is there keeps its words and time, although each refusal names another Pod.
std::vector<Value> conditions_of(types::apps_v1::ReplicaSetStatus status, std::int64_t missing,
                                 const View& view) {
  Value failure = new_failure_condition(missing, view);
  // After a restart, the failure that the last process found stands until a run has succeeded.
  const bool still_fails = !failure.is_null() || (missing != 0 && view.remembered().is_null());
  std::vector<Value> conditions;
  for (const auto condition : status.conditions()) {
    const bool is_failure = condition.type() == kReplicaFailure;
    if (!is_failure || still_fails) conditions.push_back(condition.value());
    if (is_failure) failure = {};
  }
  if (!failure.is_null()) conditions.push_back(std::move(failure));
  return conditions;
}

}  // namespace

Plan plan_status(const Object& set, const std::vector<Object>& pods, std::int64_t missing,
                 const View& view) {
  const types::apps_v1::ReplicaSet typed(set);
  Availability availability(typed.spec().min_ready_seconds(), view.time());
  const PodCounts counts = count_pods(typed.spec(), pods, availability);
  const Value& before = typed.status().value();

  Value status = before.with("replicas", counts.active);
  status = with_count(status, "fullyLabeledReplicas", counts.fully_labeled);
  status = with_count(status, "readyReplicas", counts.ready);
  status = with_count(status, "availableReplicas", counts.available);
  status = with_count(status, "observedGeneration", typed.metadata().generation());
  std::vector<Value> conditions = conditions_of(typed.status(), missing, view);
  if (!conditions.empty()) {
    status = status.with("conditions", Value::array(std::move(conditions)));
  } else if (!typed.status().conditions().empty()) {
    // Without a null, replace_status() would keep the old ones.
    status = status.with("conditions", nullptr);
  }
  if (set.kind() == "ReplicaSet") {
    status = with_terminating_replicas(status, before, counts.terminating);
  }

  Plan plan;
  plan.replace_status(set, status);
  if (counts.available < counts.active)
    plan.waiting_for(
        fmt::format("{} of its Pods to be available", counts.active - counts.available));
  if (const auto delay = availability.next_change()) plan.requeue_after(*delay);
  return plan;
}

}  // namespace keelson::controller_manager

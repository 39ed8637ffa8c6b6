#include "apps/controller_manager/job/pods.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "keelson/base/text.h"

#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/pod_template.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager {
namespace {

constexpr std::string_view kFailureCount = "batch.kubernetes.io/job-index-failure-count";
constexpr std::string_view kIgnoredCount = "batch.kubernetes.io/job-index-ignored-failure-count";

// The first container, or else init container, whose exit code the rule asks for.
std::optional<types::core_v1::ContainerStatus> container_matching(
    types::batch_v1::PodFailurePolicyOnExitCodesRequirement rule,
    types::core_v1::PodStatus status) {
  for (const auto containers : {status.container_statuses(), status.init_container_statuses()}) {
    for (const auto container : containers) {
      const std::int64_t code = container.state().terminated().exit_code();
      if (code == 0 || rule.container_name(container.name()) != container.name()) continue;
      const bool is_listed = std::ranges::count(rule.values(), code) > 0;
      if (rule.operator_() == (is_listed ? "In" : "NotIn")) return container;
    }
  }
  return std::nullopt;
}

// What is so of the Pod that the rule asks for. Empty when it does not match.
std::string failure_matching(types::batch_v1::PodFailurePolicyRule rule, const Object& pod) {
  const auto status = types::core_v1::Pod(pod).status();
  if (const auto container = container_matching(rule.on_exit_codes(), status)) {
    return fmt::format("Container {} for pod {} failed with exit code {}", container->name(),
                       pod.key().text(), container->state().terminated().exit_code());
  }
  for (const auto condition : status.conditions()) {
    for (const auto pattern : rule.on_pod_conditions()) {
      if (pattern.type() == condition.type() && pattern.status("True") == condition.status())
        return fmt::format("Pod {} has condition {}", pod.key().text(), condition.type());
    }
  }
  return {};
}

// Nothing unless all its containers have ended. Sidecars end later than the others.
std::optional<Timestamp> when_containers_ended(types::core_v1::PodStatus status) {
  std::optional<Timestamp> latest;
  for (const auto container : status.container_statuses()) {
    const auto ended = time_in(container.state().terminated().finished_at());
    if (!ended) return std::nullopt;
    latest = std::max(latest, ended);
  }
  for (const auto container : status.init_container_statuses()) {
    if (latest) latest = std::max(latest, time_in(container.state().terminated().finished_at()));
  }
  return latest;
}

Value with_index_variable(const Value& containers) {
  constexpr std::string_view kName = "JOB_COMPLETION_INDEX";
  const Value variable = Value::map({{"name", kName}})
                             .with({"valueFrom", "fieldRef", "fieldPath"},
                                   fmt::format("metadata.labels['{}']", kCompletionIndex));
  std::vector<Value> changed;
  for (const Value& container : containers.items()) {
    const auto env = types::core_v1::Container(container).env();
    const bool has_it = std::ranges::any_of(env, [&](auto each) { return each.name() == kName; });
    changed.push_back(has_it ? container : container.with("env", env.value().appended(variable)));
  }
  return Value::array(std::move(changed));
}

}  // namespace

// Failure policies may ask about any condition and container. Keeping those of every Pod would
// cost much memory, so a failed Pod is fetched whole when its Job has such a policy.
CacheOptions job_pod_cache() {
  return owned_pod_cache(
      {"metadata.annotations[batch.kubernetes.io/job-completion-index]",
       "metadata.annotations[batch.kubernetes.io/job-index-failure-count]",
       "metadata.annotations[batch.kubernetes.io/job-index-ignored-failure-count]",
       "metadata.creationTimestamp", "metadata.deletionGracePeriodSeconds", "spec.nodeName",
       "status.containerStatuses.restartCount", "status.initContainerStatuses.restartCount",
       "status.containerStatuses.state.terminated.finishedAt",
       "status.initContainerStatuses.state.terminated.finishedAt"});
}

bool is_tracked(const Object& pod) {
  return std::ranges::count(types::core_v1::Pod(pod).metadata().finalizers(), kTrackingFinalizer) >
         0;
}

Object with_tracking(const Object& pod) {
  if (is_tracked(pod)) return pod;
  return pod.with({"metadata", "finalizers"},
                  pod.metadata()["finalizers"].appended(kTrackingFinalizer));
}

void stop_tracking(Plan& plan, const Object& pod, Precondition precondition) {
  plan.patch(pod,
             Value().with({"metadata", "$deleteFromPrimitiveList/finalizers"},
                          Value::array({kTrackingFinalizer})),
             {.type = PatchType::strategic, .precondition = precondition});
}

IndexFailures IndexFailures::before(const Object& pod) {
  const auto read = [&](std::string_view name) {
    const std::int64_t count = parse_integer(pod.annotation(name).value_or("")).value_or(0);
    return count > 0 && std::in_range<std::int32_t>(count) ? count : 0;
  };
  return {.counted = read(kFailureCount), .ignored = read(kIgnoredCount)};
}

FailureVerdict judge_failure(types::batch_v1::PodFailurePolicy policy, const Object& pod) {
  for (std::size_t position = 0; position < policy.rules().size(); ++position) {
    const auto rule = policy.rules()[position];
    const std::string_view action = rule.action();
    // The API asks that a rule with an unknown action be skipped.
    if (action != "Count" && action != "Ignore" && action != "FailIndex" && action != "FailJob")
      continue;
    if (const std::string what = failure_matching(rule, pod); !what.empty()) {
      return {.action = std::string(action),
              .message = fmt::format("{} matching {} rule at index {}", what, action, position)};
    }
  }
  return {};
}

Timestamp finish_time(const Object& pod) {
  const types::core_v1::Pod typed(pod);
  if (const auto ended = when_containers_ended(typed.status())) return *ended;
  for (const auto condition : typed.status().conditions()) {
    if (condition.type() != "Ready" || condition.status() != "False") continue;
    if (const auto since = time_in(condition.last_transition_time())) return *since;
  }
  if (const auto deadline = time_in(typed.metadata().deletion_timestamp()))
    return seconds_after(*deadline, -typed.metadata().deletion_grace_period_seconds());
  return time_in(typed.metadata().creation_timestamp()).value_or(Timestamp());
}

void sort_by_progress(std::vector<Object>& pods) {
  const auto progress = [](const Object& object) {
    const types::core_v1::Pod pod(object);
    const auto earliness = [](std::optional<Timestamp> time) {
      return -time.value_or(Timestamp::max()).time_since_epoch();
    };
    std::int64_t restarts = 0;
    for (const auto container : pod.status().container_statuses())
      restarts = std::max(restarts, container.restart_count());
    // An untracked Pod is one that an earlier run had begun to delete.
    return std::tuple(is_tracked(object), !pod.spec().node_name().empty(),
                      pod.status().phase() == "Running", pod.status().phase() == "Unknown",
                      is_ready(object), earliness(ready_since(object)), -restarts,
                      earliness(time_in(pod.metadata().creation_timestamp())));
  };
  std::ranges::stable_sort(pods, {}, progress);
}

Object new_job_pod(const Object& job) {
  return with_tracking(pod_from_template(types::batch_v1::Job(job).spec().template_(), job));
}

Object new_indexed_pod(const Object& job, std::int64_t index, IndexFailures failures) {
  // The API server cuts a prefix to this length, which must not cost the index.
  constexpr std::size_t kLongestPrefix = 58;
  const std::string number = std::to_string(index);
  const std::string_view stem = job.name().substr(0, kLongestPrefix - number.size() - 2);
  Object pod = new_job_pod(job)
                   .with({"metadata", "generateName"}, fmt::format("{}-{}-", stem, number))
                   .with({"spec", "hostname"}, fmt::format("{}-{}", job.name(), number))
                   .with_label(kCompletionIndex, number)
                   .with_annotation(kCompletionIndex, number);
  for (const std::string_view list : {"containers", "initContainers"}) {
    const Value containers = pod["spec"][list];
    if (containers.size() > 0) pod = pod.with({"spec", list}, with_index_variable(containers));
  }
  if (!types::batch_v1::Job(job).spec().has_backoff_limit_per_index()) return pod;
  pod = pod.with_annotation(kFailureCount, std::to_string(failures.counted));
  if (failures.ignored == 0) return pod;
  return pod.with_annotation(kIgnoredCount, std::to_string(failures.ignored));
}

}  // namespace keelson::controller_manager

#include "apps/controller_manager/statefulset/status.h"

#include <algorithm>
#include <set>

#include "keelson/types/apps_v1.h"

#include "apps/controller_manager/workloads/status.h"

namespace keelson::controller_manager {

using types::apps_v1::StatefulSet;

const Object& current_revision(const Object& set, const RevisionHistory& history) {
  const auto found = std::ranges::find(history.others, StatefulSet(set).status().current_revision(),
                                       &Object::name);
  return found != history.others.end() ? *found : history.update;
}

Value stateful_set_status(const Object& set, const std::vector<Object>& pods,
                          const RevisionHistory& history, Availability& availability) {
  const StatefulSet typed(set);
  const auto live_at = [&](std::string_view revision) {
    return std::ranges::count_if(pods, [&](const Object& pod) {
      return !pod.is_deleting() && pod.label(kRevisionHashLabel) == revision;
    });
  };
  const std::int64_t wanted = typed.spec().replicas(1);
  const std::int64_t updated = live_at(history.update.name());
  const std::int64_t ready = std::ranges::count_if(pods, is_running_and_ready);
  const std::int64_t available = std::ranges::count_if(pods, [&](const Object& pod) {
    return is_running_and_ready(pod) && availability.includes(pod);
  });
  // As in kube-controller-manager, the strategy OnDelete never moves the current revision.
  const bool is_complete = typed.spec().update_strategy().type() != "OnDelete" &&
                           updated == wanted && ready == wanted && std::ssize(pods) == wanted;
  const std::string_view current =
      (is_complete ? history.update : current_revision(set, history)).name();

  Value status = typed.status()
                     .value()
                     .with("replicas", pods.size())
                     .with("availableReplicas", available)
                     .with("collisionCount", typed.status().collision_count())
                     .with("currentRevision", current)
                     .with("updateRevision", history.update.name());
  status = with_count(status, "observedGeneration", typed.metadata().generation());
  status = with_count(status, "readyReplicas", ready);
  status = with_count(status, "currentReplicas", live_at(current));
  return with_count(status, "updatedReplicas", updated);
}

Plan trim_stateful_history(const Object& set, const std::vector<Object>& pods,
                           const RevisionHistory& history) {
  const std::int64_t limit = StatefulSet(set).spec().revision_history_limit(10);
  if (limit < 0 || std::ssize(history.others) <= limit) return {};
  std::set<std::string_view> in_use = {current_revision(set, history).name()};
  for (const Object& pod : pods) in_use.insert(pod.label(kRevisionHashLabel).value_or(""));
  std::vector<Object> unused = history.others;
  std::erase_if(unused, [&](const Object& revision) { return in_use.contains(revision.name()); });
  return delete_revisions(set, unused, std::ssize(unused) - limit);
}

bool is_running_and_ready(const Object& pod) {
  return types::core_v1::Pod(pod).status().phase() == "Running" && is_ready(pod);
}

}  // namespace keelson::controller_manager

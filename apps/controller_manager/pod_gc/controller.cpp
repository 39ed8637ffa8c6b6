#include "apps/controller_manager/pod_gc/controller.h"

#include <algorithm>
#include <tuple>

#include "keelson/types/core_v1.h"

#include "apps/controller_manager/disruption/disruption_target.h"
#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/pods_by_node.h"

namespace keelson::controller_manager {
namespace {

using types::core_v1::Node;
using types::core_v1::Pod;

// A Node may be registered after its first Pod, or be deleted only to be registered again.
constexpr Duration kNodeQuarantine = 40s;
constexpr std::size_t kMostCollectedInOneRun = 500;
constexpr std::string_view kCollectableIndex = "collectable";
constexpr std::string_view kFinishedTerm = "finished";
constexpr std::string_view kUnscheduledTerm = "terminating without a Node";

bool is_stuck_unscheduled(const Object& pod) {
  return pod.is_deleting() && Pod(pod).spec().node_name().empty();
}

bool is_kept_finished(const Object& pod) { return has_finished(pod) && !pod.is_deleting(); }

std::vector<std::string> collectable_terms(const Object& pod) {
  if (is_stuck_unscheduled(pod)) return {std::string(kUnscheduledTerm)};
  if (is_kept_finished(pod)) return {std::string(kFinishedTerm)};
  return {};
}

bool is_out_of_service(const Object& object) {
  const Node node(object);
  const auto says_so = [](auto taint) {
    return taint.key() == "node.kubernetes.io/out-of-service";
  };
  const auto is_up = [](auto each) { return each.type() == "Ready" && each.status() == "True"; };
  return std::ranges::any_of(node.spec().taints(), says_so) &&
         std::ranges::none_of(node.status().conditions(), is_up);
}

// Whether it has finished and been forced already, so that only its finalizers keep it.
bool awaits_finalizers(const Object& pod) {
  const auto metadata = Pod(pod).metadata();
  return has_finished(pod) && pod.is_deleting() && metadata.deletion_grace_period_seconds() == 0 &&
         !metadata.finalizers().empty();
}

// Each write names the Pod's version, since a Pod that has just succeeded must not be marked as
// Failed. `disruption` is the message of the condition DisruptionTarget, if it is to have one.
Plan force_out(const std::vector<Object>& pods, std::string_view disruption, Timestamp now) {
  Plan writes;
  for (const Object& pod : pods) {
    if (writes.writes().size() >= kMostCollectedInOneRun) break;
    if (awaits_finalizers(pod)) continue;
    if (has_finished(pod)) {
      writes.remove(pod, {.propagation = "", .grace_period = 0s});
      continue;
    }
    Value status =
        Value::map({{"phase", "Failed"}, {"observedGeneration", Pod(pod).metadata().generation()}});
    if (!disruption.empty()) {
      const Value condition = disruption_target(pod, true, now)
                                  .with("reason", "DeletionByPodGC")
                                  .with("message", disruption);
      status = status.with("conditions", Value::array({condition}));
    }
    writes.patch(pod, Value::map({{"status", status}}),
                 {.type = PatchType::strategic, .subresource = "status"});
  }
  return std::move(Plan().in_parallel(writes).on_refusal(Plan::OnRefusal::go_on));
}

std::vector<Key> keys_of_deleted_node(const Change& change, View& /*view*/) {
  return change.after ? std::vector<Key>() : std::vector{change.latest().key()};
}

std::vector<Key> keys_of_stranded_pod(const Change& change, View& view) {
  if (!change.after) return {};
  const Key node("", Pod(*change.after).spec().node_name());
  // While the Nodes load, naming the key is cheaper than having every Pod's change kept for later.
  const bool is_stranded = node.name().empty()
                               ? change.after->is_deleting()
                               : view.state(resources::nodes()) == Cache::State::loading ||
                                     !view.get(resources::nodes(), node);
  return is_stranded ? std::vector{node} : std::vector<Key>();
}

std::vector<Key> keys_of_finished_pod(const Change& change, View& /*view*/) {
  if (!change.after || !is_kept_finished(*change.after)) return {};
  return {Key("", kFinishedTerm)};
}

CacheOptions collectable_pod_cache() {
  return {.query = {.resource = resources::pods()},
          .indexes = {{.name = std::string(kCollectableIndex), .terms = collectable_terms},
                      node_name_index()},
          .fields = {"metadata.creationTimestamp", "metadata.deletionGracePeriodSeconds",
                     "metadata.generation", "spec.nodeName", "status.phase", "status.reason"}};
}

}  // namespace

Result<Plan> reconcile_stranded_pods(const Key& node, View& view) {
  const Timestamp now = view.time();
  if (node.name().empty())
    return force_out(view.find(resources::pods(), kCollectableIndex, kUnscheduledTerm), {}, now);
  const std::optional<Object> found = view.get(resources::nodes(), node);
  if (found && !is_out_of_service(*found)) return Plan().remember(nullptr);
  std::vector<Object> pods = view.find(resources::pods(), kNodeNameIndex, node.name());
  if (found) {
    std::erase_if(pods, [](const Object& pod) { return !pod.is_deleting(); });
    return force_out(pods, {}, now).require_unchanged(*found).remember(nullptr);
  }
  if (pods.empty()) return Plan().remember(nullptr);

  const Timestamp missing_since(
      Duration(view.remembered().as_integer(now.time_since_epoch().count())));
  if (const Timestamp due = missing_since + kNodeQuarantine; due > now) {
    return Plan()
        .remember(missing_since.time_since_epoch().count())
        .requeue_after(due - now)
        .waiting_for(fmt::format("the Node to come back, or else deletes its Pods at {}",
                                 format_timestamp(due)));
  }
  return force_out(pods, "PodGC: node no longer exists", now)
      .require_absent(resources::nodes(), node);
}

Result<Plan> reconcile_finished_pods(const Key& /*key*/, View& view, std::int64_t threshold) {
  std::vector<Object> pods = view.find(resources::pods(), kCollectableIndex, kFinishedTerm);
  if (std::ssize(pods) <= threshold) return Plan();
  const auto surplus = pods.end() - threshold;
  // Timestamps in UTC sort as text.
  std::ranges::partial_sort(pods, surplus, {}, [](const Object& object) {
    const Pod pod(object);
    const bool was_evicted = pod.status().phase() == "Failed" && pod.status().reason() == "Evicted";
    return std::tuple(!was_evicted, pod.metadata().creation_timestamp(), object.name());
  });
  pods.erase(surplus, pods.end());
  Plan plan;
  // All in one run, since the next is a whole period away.
  for (const Object& pod : pods) plan.remove(pod, {.propagation = "", .grace_period = 0s});
  return Plan().in_parallel(plan).on_refusal(Plan::OnRefusal::go_on);
}

std::vector<Controller> pod_gc_controllers(std::int64_t threshold) {
  std::vector<Controller> controllers{
      {.name = "podgc",
       .resource = resources::nodes(),
       .reconcile = KeyReconciler(reconcile_stranded_pods),
       .wanted = is_out_of_service,
       .triggers = {{resources::nodes(), keys_of_deleted_node},
                    {resources::pods(), keys_of_stranded_pod}},
       .batch_period = 1s,
       .caches = {{.query = {.resource = resources::nodes()},
                   .fields = {"spec.taints[key=node.kubernetes.io/out-of-service].key",
                              "status.conditions[type=Ready].status"}},
                  collectable_pod_cache()}}};
  if (threshold <= 0) return controllers;
  // A run counts all the finished Pods, so there is at most one in a period.
  controllers.push_back({.name = "podgc-finished",
                         .reconcile = KeyReconciler(reconcile_finished_pods, threshold),
                         .triggers = {{resources::pods(), keys_of_finished_pod}},
                         .batch_period = 20s,
                         .caches = {collectable_pod_cache()}});
  return controllers;
}

}  // namespace keelson::controller_manager

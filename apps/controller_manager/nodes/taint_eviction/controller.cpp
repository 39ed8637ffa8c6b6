#include "apps/controller_manager/nodes/taint_eviction/controller.h"

#include "keelson/base/metrics.h"
#include "keelson/base/text.h"

#include "apps/controller_manager/disruption/disruption_target.h"
#include "apps/controller_manager/nodes/node_state.h"
#include "apps/controller_manager/workloads/pods_by_node.h"
#include "apps/controller_manager/workloads/times.h"
#include "apps/controller_manager/workloads/tolerations.h"

namespace keelson::controller_manager::nodes {
namespace {

using types::core_v1::Pod;

constexpr std::string_view kEvictionEvent = "TaintManagerEviction";
constexpr std::string_view kDisruptionReason = "DeletionByTaintManager";

bool is_no_execute(Taint taint) { return taint.effect() == "NoExecute"; }

// A taint that a Pod does not tolerate for ever.
struct Threat {
  Taint taint;
  std::int64_t tolerated_seconds = 0;
  // That of a toleration which a newer API server may hold to match.
  std::string_view unknown_operator;
};

// The first toleration that matches a taint decides.
std::optional<Threat> threat_of(Taint taint, const Object& pod) {
  Threat threat{.taint = taint};
  for (const auto toleration : Pod(pod).spec().tolerations()) {
    const std::string_view op = toleration.operator_();
    if (!op.empty() && op != "Equal" && op != "Exists") {
      if (toleration.key() == taint.key()) threat.unknown_operator = op;
    } else if (tolerates(toleration, taint)) {
      if (!toleration.has_toleration_seconds()) return std::nullopt;
      threat.tolerated_seconds = toleration.toleration_seconds();
      break;
    }
  }
  return threat;
}

std::vector<Threat> threats_to(const Object& pod, const Object& node) {
  std::vector<Threat> threats;
  for (const Taint taint : Node(node).spec().taints()) {
    if (!is_no_execute(taint) || pod.is_deleting()) continue;
    if (const auto threat = threat_of(taint, pod)) threats.push_back(*threat);
  }
  return threats;
}

std::optional<Object> node_of(const Object& pod, const View& view) {
  const std::string_view name = Pod(pod).spec().node_name();
  return name.empty() ? std::nullopt : view.get(resources::nodes(), "", name);
}

// A taint that was lifted and added again has another name here, and so is tolerated anew. One that
// went from not-ready to unreachable has the same.
std::string name_in_memory(Taint taint, const Object& node) {
  return fmt::format("{} {} {}", node.uid(),
                     is_eviction_taint(taint) ? kNotReadyTaint : taint.key(), taint.time_added());
}

std::optional<types::core_v1::PodCondition> disruption_of(const Object& pod) {
  for (const auto known : Pod(pod).status().conditions()) {
    if (known.type() == "DisruptionTarget" && known.status() == "True") return known;
  }
  return std::nullopt;
}

Plan evict(const Object& pod, const Object& node, Timestamp now) {
  Plan plan;
  plan.require_unchanged(node);
  Value condition = disruption_target(pod, true, now)
                        .with("reason", kDisruptionReason)
                        .with("message", "Taint manager: deleting due to NoExecute taint");
  const auto known = disruption_of(pod);
  if (known) condition = condition.without("lastTransitionTime");
  if (!known || known->reason() != kDisruptionReason) {
    plan.patch(pod, Value().with({"status", "conditions"}, Value::array({condition})),
               {.type = PatchType::strategic, .subresource = "status"});
  }
  return plan.remove(pod, {.propagation = ""})
      .note(pod, kEvictionEvent, fmt::format("Marking for deletion Pod {}", pod.key().text()));
}

// A toleration is timed from when this process first saw the Pod under that taint, so a new leader
// grants it whole.
Result<Plan> reconcile_eviction(const Object& pod, View& view) {
  const Value memory = view.remembered()[pod.uid()];
  const std::optional<Object> node = node_of(pod, view);
  const std::vector<Threat> threats = node ? threats_to(pod, *node) : std::vector<Threat>();
  if (threats.empty()) {
    Plan plan;
    if (!memory.is_null() && !pod.is_deleting())
      plan.note(pod, kEvictionEvent,
                fmt::format("Cancelling deletion of Pod {}", pod.key().text()));
    return plan.remember(nullptr);
  }

  const Timestamp now = view.time();
  Plan plan;
  std::vector<Member> first_seen;
  for (const auto& [taint, tolerated_seconds, unknown_operator] : threats) {
    if (!unknown_operator.empty()) {
      plan.warn(pod, "UnknownTolerationOperator",
                fmt::format("the taint {} does not evict it, since keelson does not know the "
                            "operator {} of its toleration",
                            quote(taint.key()), quote(unknown_operator)));
      continue;
    }
    const std::string name = name_in_memory(taint, *node);
    const Timestamp since =
        std::min(now, Timestamp(Duration(memory[name].as_integer(now.time_since_epoch().count()))));
    const Timestamp due = seconds_after(since, tolerated_seconds);
    if (due <= now) return evict(pod, *node, now);
    first_seen.push_back({name, since.time_since_epoch().count()});
    plan.requeue_after(due - now).waiting_for(
        fmt::format("Node {} to lose the taint {}, and is evicted after {} s of it", node->name(),
                    taint.key(), tolerated_seconds));
  }
  return plan.remember(Value().with(pod.uid(), Value::map(std::move(first_seen))));
}

std::vector<Key> keys_of_tainted_node(const Change& change, View& view) {
  std::vector<Key> keys;
  if (!change.after || std::ranges::none_of(Node(*change.after).spec().taints(), is_no_execute))
    return keys;
  for (const Object& pod : view.find(resources::pods(), kNodeNameIndex, change.after->name())) {
    if (!threats_to(pod, *change.after).empty()) keys.push_back(pod.key());
  }
  return keys;
}

bool is_eviction(const Change& change) {
  if (!change.before || change.before->is_deleting()) return false;
  if (change.after && !change.after->is_deleting()) return false;
  const auto disruption = disruption_of(change.latest());
  return disruption && disruption->reason() == kDisruptionReason;
}

// A deletion is counted when the watch shows it, which it also does when its reply was lost.
std::vector<Key> keys_of_threatened_pod(const Change& change, View& view,
                                        const metrics::Counter& deletions) {
  if (is_eviction(change)) deletions.add();
  const std::optional<Object> node = change.after ? node_of(*change.after, view) : std::nullopt;
  if (!node || threats_to(*change.after, *node).empty()) return {};
  return {change.after->key()};
}

}  // namespace

Controller taint_eviction_controller() {
  const metrics::Counter deletions("taint_eviction_controller_pod_deletions_total",
                                   "Pods that were deleted for a NoExecute taint.");
  return {.name = "taint-eviction",
          .resource = resources::pods(),
          .reconcile = ObjectReconciler(reconcile_eviction),
          // Only its Node tells whether a Pod is a key.
          .wanted = [](const Object& /*pod*/) { return false; },
          .triggers = {{resources::nodes(), keys_of_tainted_node},
                       {resources::pods(), {keys_of_threatened_pod, deletions}}},
          .caches = {{.query = {.resource = resources::nodes()},
                      .fields = {"spec.taints[effect=NoExecute]"}},
                     {.query = {.resource = resources::pods()},
                      .indexes = {node_name_index()},
                      .fields = {"metadata.generation", "spec.nodeName", "spec.tolerations",
                                 "status.conditions[type=DisruptionTarget].status",
                                 "status.conditions[type=DisruptionTarget].reason"}}}};
}

}  // namespace keelson::controller_manager::nodes

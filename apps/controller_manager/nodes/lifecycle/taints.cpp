#include <array>

#include "apps/controller_manager/nodes/lifecycle/controllers.h"
#include "apps/controller_manager/nodes/node_state.h"

namespace keelson::controller_manager::nodes {
namespace {

// A Node whose condition has that status is tainted NoSchedule.
struct ConditionTaint {
  std::string_view type;
  std::string_view status;
  std::string_view key;
};
constexpr auto kConditionTaints = std::to_array<ConditionTaint>({
    {"Ready", "False", kNotReadyTaint},
    {"Ready", "Unknown", kUnreachableTaint},
    {"MemoryPressure", "True", "node.kubernetes.io/memory-pressure"},
    {"DiskPressure", "True", "node.kubernetes.io/disk-pressure"},
    {"PIDPressure", "True", "node.kubernetes.io/pid-pressure"},
    {"NetworkUnavailable", "True", "node.kubernetes.io/network-unavailable"},
});
constexpr std::string_view kCordonTaint = "node.kubernetes.io/unschedulable";

std::vector<std::string_view> no_schedule_keys_for(const Object& node) {
  std::vector<std::string_view> keys;
  for (const auto& [type, status, key] : kConditionTaints) {
    const auto condition = condition_of(node, type);
    if (condition && condition->status() == status) keys.push_back(key);
  }
  if (Node(node).spec().unschedulable()) keys.push_back(kCordonTaint);
  return keys;
}

bool is_managed_no_schedule(Taint taint) {
  return taint.effect() == "NoSchedule" &&
         (taint.key() == kCordonTaint ||
          std::ranges::count(kConditionTaints, taint.key(), &ConditionTaint::key) > 0);
}

Object with_wanted_taints(const Object& node, Timestamp now) {
  std::vector<std::string_view> missing = no_schedule_keys_for(node);
  const std::string_view eviction_key = outage_taint_for(node);
  bool is_evicting = false;
  std::vector<Value> taints;
  for (const Value& json : Node(node).spec().taints().value().items()) {
    const Taint taint(json);
    if (is_managed_no_schedule(taint)) {
      if (std::erase(missing, taint.key()) > 0) taints.push_back(json);
    } else if (!is_eviction_taint(taint) || readiness_of(node).empty()) {
      taints.push_back(json);
    } else if (!eviction_key.empty() && !std::exchange(is_evicting, true)) {
      // From not-ready to unreachable or back, it is the same eviction, and keeps its timeAdded.
      taints.push_back(json.with("key", eviction_key));
    }
  }
  for (const std::string_view key : missing) {
    taints.push_back(
        Value::map({{"key", key}, {"effect", "NoSchedule"}, {"timeAdded", format_timestamp(now)}}));
  }
  if (std::ranges::equal(taints, Node(node).spec().taints().value().items())) return node;
  return node.with({"spec", "taints"}, Value::array(std::move(taints)));
}

Object with_beta_labels(Object node) {
  for (const auto& [stable, beta] : {std::pair("kubernetes.io/os", "beta.kubernetes.io/os"),
                                     std::pair("kubernetes.io/arch", "beta.kubernetes.io/arch")}) {
    const auto text = node.label(stable);
    if (text && text != node.label(beta)) node = node.with_label(beta, *text);
  }
  return node;
}

bool needs_a_run(const Object& node) {
  return awaits_eviction(node) || with_beta_labels(with_wanted_taints(node, Timestamp())) != node;
}

Result<Plan> reconcile_taints(const Object& node, View& view) {
  Plan plan;
  plan.update(node, with_beta_labels(with_wanted_taints(node, view.time())));
  if (awaits_eviction(node)) {
    plan.waiting_for(
        "its turn to be tainted NoExecute, which comes late or never while most of its zone is not "
        "ready, and never while no Node is");
  }
  return plan;
}

}  // namespace

Controller node_taint_controller() {
  return {.name = "node-taints",
          .resource = resources::nodes(),
          .reconcile = ObjectReconciler(reconcile_taints),
          .wanted = needs_a_run,
          .caches = {{.query = {.resource = resources::nodes()},
                      .fields = {"metadata.labels[kubernetes.io/os]",
                                 "metadata.labels[kubernetes.io/arch]",
                                 "metadata.labels[beta.kubernetes.io/os]",
                                 "metadata.labels[beta.kubernetes.io/arch]", "spec.taints",
                                 "spec.unschedulable", "status.conditions[type=Ready].status",
                                 "status.conditions[type=MemoryPressure].status",
                                 "status.conditions[type=DiskPressure].status",
                                 "status.conditions[type=PIDPressure].status",
                                 "status.conditions[type=NetworkUnavailable].status"}}}};
}

}  // namespace keelson::controller_manager::nodes

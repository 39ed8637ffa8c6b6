// Only an unreachable Node's Pods are marked. A kubelet that says that its Node is not ready still
// reports on its Pods, and would undo each mark.

#include "apps/controller_manager/nodes/lifecycle/controllers.h"
#include "apps/controller_manager/nodes/node_state.h"
#include "apps/controller_manager/workloads/pods_by_node.h"

namespace keelson::controller_manager::nodes {
namespace {

bool is_unreachable(const Object& node) { return readiness_of(node) == "Unknown"; }

bool may_pass_for_ready(const Object& pod) {
  return std::ranges::any_of(types::core_v1::Pod(pod).status().conditions(), [](auto condition) {
    return condition.type() == "Ready" && condition.status() != "False";
  });
}

Result<Plan> reconcile_pod_readiness(const Object& node, View& view) {
  if (!is_unreachable(node)) return Plan();
  const Value condition = Value::map({{"type", "Ready"},
                                      {"status", "False"},
                                      {"lastTransitionTime", format_timestamp(view.time())}});
  const Value patch = Value().with({"status", "conditions"}, Value::array({condition}));
  Plan marking;
  for (const Object& pod : view.find(resources::pods(), kNodeNameIndex, node.name())) {
    if (!may_pass_for_ready(pod)) continue;
    marking.patch(pod, patch, {.type = PatchType::strategic, .subresource = "status"})
        .warn(pod, "NodeNotReady", "Node is not ready");
  }
  // The cache may show a Pod that its kubelet has made ready before it shows that the Node is back.
  return Plan().require_unchanged(node).in_parallel(marking).on_refusal(Plan::OnRefusal::go_on);
}

}  // namespace

Controller pod_readiness_controller() {
  return {.name = "node-pods",
          .resource = resources::nodes(),
          .reconcile = ObjectReconciler(reconcile_pod_readiness),
          .wanted = is_unreachable,
          // Each writes many Pods at once, and shares its limit of requests with the other parts.
          .concurrency = 4,
          .caches = {{.query = {.resource = resources::nodes()},
                      .fields = {"status.conditions[type=Ready].status"}},
                     {.query = {.resource = resources::pods()},
                      .indexes = {node_name_index()},
                      .fields = {"spec.nodeName", "status.conditions[type=Ready].status"}}},
          .workqueue_name = "node_lifecycle_controller_pods"};
}

}  // namespace keelson::controller_manager::nodes

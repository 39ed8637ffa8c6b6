#include "apps/controller_manager/nodes/ttl/controller.h"

#include <algorithm>
#include <array>
#include <limits>

namespace keelson::controller_manager::nodes {
namespace {

constexpr std::string_view kTtlAnnotation = "node.alpha.kubernetes.io/ttl";

// The steps overlap, so that a cluster near a boundary does not go back and forth.
struct TtlStep {
  std::size_t fewest_nodes;
  std::size_t most_nodes;
  std::string_view seconds;
};
constexpr auto kTtlSteps = std::to_array<TtlStep>({
    {0, 100, "0"},
    {90, 500, "15"},
    {450, 1000, "30"},
    {900, 2000, "60"},
    {1800, std::numeric_limits<std::size_t>::max(), "300"},
});

// It goes on from the step that most Nodes have, so a new leader changes nothing.
std::string_view ttl_for(const std::vector<Object>& nodes) {
  std::array<std::size_t, kTtlSteps.size()> holders{};
  for (const Object& node : nodes) {
    const auto step = std::ranges::find(kTtlSteps, node.annotation(kTtlAnnotation).value_or(""),
                                        &TtlStep::seconds);
    if (step != kTtlSteps.end()) ++holders.at(step - kTtlSteps.begin());
  }
  std::size_t step = std::ranges::max_element(holders) - holders.begin();
  while (nodes.size() > kTtlSteps.at(step).most_nodes) ++step;
  while (nodes.size() < kTtlSteps.at(step).fewest_nodes) --step;
  return kTtlSteps.at(step).seconds;
}

Result<Plan> reconcile_ttl(const Key& /*key*/, View& view) {
  const std::vector<Object> nodes = view.list(resources::nodes());
  const std::string_view ttl = ttl_for(nodes);
  const Value patch = Value().with({"metadata", "annotations", kTtlAnnotation}, ttl);
  Plan writes;
  for (const Object& node : nodes) {
    if (node.annotation(kTtlAnnotation) != ttl)
      writes.patch(node, patch, {.precondition = Precondition::uid});
  }
  return Plan().in_parallel(writes).on_refusal(Plan::OnRefusal::go_on);
}

}  // namespace

Controller ttl_controller() {
  const auto the_one_key = [](const Change& /*change*/, View& /*view*/) {
    return std::vector{Key("", "all Nodes")};
  };
  return {.name = "node-ttl",
          .reconcile = KeyReconciler(reconcile_ttl),
          .triggers = {{resources::nodes(), the_one_key}},
          // A run counts all the Nodes, so those that come and go are gathered.
          .batch_period = 1s,
          .caches = {{.query = {.resource = resources::nodes()},
                      .fields = {"metadata.annotations[node.alpha.kubernetes.io/ttl]"}}}};
}

}  // namespace keelson::controller_manager::nodes

#include <algorithm>

#include "keelson/types/apps_v1.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/tests/cluster/workload_history.h"

namespace keelson::controller_manager::test {
namespace {

constexpr int kDaemonNodes = 3;

// Which Node a rollout takes first is left to chance by kube-controller-manager. So four kinds of
// round take turns: templates change, to a broken one too; all are mended; Pods are lost; and Nodes
// change.
class DaemonSets final : public WorkloadHistory {
 public:
  explicit DaemonSets(Stage stage)
      : WorkloadHistory(std::move(stage), types::apps_v1::DaemonSet::resource()) {}

  std::vector<std::string> controllers() const override { return {"daemonset"}; }

  std::string violation(const Change& change, const Objects& after) const override {
    const Object& pod = change.latest();
    const auto set = pod.kind() == "Pod" ? after.controller_of(pod) : std::nullopt;
    if (!set) return {};
    const bool surges = set->name() == "surging";
    std::vector<Object> here = after.controlled_by(*set, "Pod");
    const std::int64_t serving = std::ranges::count_if(here, is_serving);
    std::erase_if(here, [&](const Object& other) {
      return node_of(other) != node_of(pod) || (surges && other.is_deleting());
    });
    if (!change.before) return here.size() > (surges ? 2 : 1) ? "its Node has too many" : "";

    const auto suits = [&](const Object& node) {
      return node.label("pool") == ns() && !node["spec"].contains("taints");
    };
    const auto node = after.find("Node", "", node_of(pod));
    if (!takes_down_pod(change) || !node || !suits(*node)) return {};
    if (set->name() == "manual" || image_of(pod) == image_of(*set)) return "it needed no update";
    if (surges) return std::ranges::any_of(here, is_serving) ? "" : "its successor is not ready";
    return serving < std::ranges::count_if(after.all("Node"), suits) - 1 ? "too few serve" : "";
  }

 private:
  Object node(int number) const {
    return Object::make(resources::nodes(), "", fmt::format("{}-n{}", ns(), number));
  }

  bool has_tainted_node() const {
    return std::ranges::any_of(cluster().objects().all("Node"), [&](const Object& each) {
      return each.label("pool") == ns() && each["spec"].contains("taints");
    });
  }

  void begin() override {
    // The API server gives a new Node the taint not-ready.
    for (int number = 0; number < kDaemonNodes; ++number) {
      cluster().create(node(number).with_label("pool", ns()));
      patch(node(number), "{spec: {taints: null}}");
    }
    const std::string by_label = fmt::format("nodeSelector: {{pool: {}}}", ns());
    create_elaborate("rolling", "{revisionHistoryLimit: 1, template: {spec: {" + by_label + "}}}");
    create("manual", "{updateStrategy: {type: OnDelete}, template: {spec: {" + by_label + R"(,
        hostNetwork: true, tolerations: [{key: special, operator: Exists, effect: NoExecute},
        {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute,
         tolerationSeconds: 5}]}}})");
    create("surging", R"({updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}},
        template: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
        {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [)" +
                          ns() + "]}]}]}}}}}}");
  }

  void edit(const Object& set) override {
    if (round() % 4 == 0) return;
    if (round() % 4 != 3) {
      const bool may_break = round() % 4 == 1 && !has_tainted_node();
      // A mended template is a new one, so that every Pod is replaced.
      const std::string image =
          may_break ? one_of({"v1", "broken", "broken"}) : fmt::format("v{}", round() + 1);
      return set_image(set, image);
    }
    const Object chosen = node(below(kDaemonNodes));
    const bool fails = below(2) == 0;
    for (const Object& pod : cluster().objects().controlled_by(set, "Pod")) {
      if (node_of(pod) != chosen.name()) continue;
      if (fails)
        cluster().patch(pod, yaml("{status: {phase: Failed, conditions: null}}"), "status");
      if (!fails) delete_pod(pod);
    }
  }

  void edit_others() override {
    if (round() % 4 != 0) return;
    for (int number = 0; number < kDaemonNodes; ++number) {
      const Value change = yaml(one_of(
          {"{spec: {taints: null}}", "{spec: {taints: [{key: special, effect: NoSchedule}]}}",
           "{spec: {taints: [{key: special, effect: NoExecute}]}}", "{spec: {taints: null}}"}));
      cluster().patch(node(number),
                      change.with({"metadata", "labels", "pool"}, below(4) == 0 ? "other" : ns()));
    }
  }

  void add_facts(const Object& set, Facts& facts) const override {
    // kube-controller-manager counts a new NoSchedule taint only when something else wakes it.
    if (round() % 4 != 0 || !has_tainted_node()) {
      facts.insert(fmt::format("{} {}", set.name(), to_json(set["status"])));
    }
    add_revisions(set, facts);
    const std::vector<Object> pods = cluster().objects().controlled_by(set, "Pod");
    facts.insert(fmt::format("{} has {} Pods", set.name(), pods.size()));
    if (image_of(set) == "broken") return;
    for (const Object& pod : pods) facts.insert(describe(pod));
  }
};

}  // namespace

std::unique_ptr<History> make_daemon_sets(History::Stage stage) {
  return make_history<DaemonSets>(std::move(stage));
}

}  // namespace keelson::controller_manager::test

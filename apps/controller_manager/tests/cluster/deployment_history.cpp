#include <algorithm>
#include <cmath>

#include "keelson/base/text.h"
#include "keelson/types/apps_v1.h"
#include "keelson/value/json.h"

#include "apps/controller_manager/tests/cluster/workload_history.h"

namespace keelson::controller_manager::test {
namespace {

std::int64_t replicas_of(const Object& object) { return object["spec"]["replicas"].as_integer(); }

// A field of the rolling update, before rounding.
double allowance(const Object& deployment, std::string_view field) {
  const Value& given = deployment["spec"]["strategy"]["rollingUpdate"][field];
  if (!given.is_string()) return given.as_real();
  const std::int64_t percent = parse_integer(split(given.as_string(), '%')[0]).value();
  return static_cast<double>(percent * replicas_of(deployment)) / 100;
}

class Deployments final : public WorkloadHistory {
 public:
  explicit Deployments(Stage stage)
      : WorkloadHistory(std::move(stage), types::apps_v1::Deployment::resource()) {}

  std::vector<std::string> controllers() const override { return {"deployment"}; }

  std::string awaited() const override {
    const auto late = cluster().objects().find("Deployment", ns(), "late");
    if (late && !to_json((*late)["status"]).contains("ProgressDeadlineExceeded"))
      return "a deadline";
    return WorkloadHistory::awaited();
  }

  std::string violation(const Change& change, const Objects& after) const override {
    const bool is_new_pod = change.latest().kind() == "Pod" && !change.before;
    const auto set = is_new_pod ? after.controller_of(*change.after) : change.after;
    const auto deployment =
        set && set->kind() == "ReplicaSet" ? after.controller_of(*set) : std::nullopt;
    if (!deployment) return {};
    const std::vector<Object> sets = after.controlled_by(*deployment, "ReplicaSet");
    if ((*deployment)["spec"]["strategy"]["type"] == "Recreate") {
      const auto is_other_with_pods = [&](const Object& other) {
        return other.uid() != set->uid() && !after.controlled_by(other, "Pod").empty();
      };
      return is_new_pod && std::ranges::any_of(sets, is_other_with_pods) ? "old Pods remain" : "";
    }
    if (is_new_pod) return {};

    std::int64_t total = 0;
    std::int64_t staying = 0;
    std::int64_t lost = 0;
    const std::int64_t size_before = change.before ? replicas_of(*change.before) : 0;
    for (const Object& each : sets) {
      const std::int64_t serving =
          std::ranges::count_if(after.controlled_by(each, "Pod"), is_serving);
      total += replicas_of(each);
      staying += std::min(serving, replicas_of(each));
      if (each.uid() == set->uid()) lost = std::min(serving, size_before) - replicas_of(each);
    }
    const std::int64_t wanted = replicas_of(*deployment);
    const auto surge = static_cast<std::int64_t>(std::ceil(allowance(*deployment, "maxSurge")));
    auto unavailable = static_cast<std::int64_t>(allowance(*deployment, "maxUnavailable"));
    if (surge == 0 && unavailable == 0) unavailable = 1;
    if (replicas_of(*set) > size_before && total > wanted + surge) return "the surge is exceeded";
    // Scaling in mid-rollout keeps the shares, and not the availability.
    const bool is_rollout_step =
        change.before && change.before->annotation("deployment.kubernetes.io/desired-replicas") ==
                             std::to_string(wanted);
    return is_rollout_step && lost > 0 && staying < wanted - unavailable ? "too few Pods stay" : "";
  }

 private:
  void begin() override {
    create("usual", "{replicas: 4}");
    create_elaborate("careful", R"({replicas: 2, revisionHistoryLimit: 1,
                          strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}})");
    create("frugal",
           R"({replicas: 3, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 30%}}})");
    create("recreated", "{replicas: 2, revisionHistoryLimit: 0, strategy: {type: Recreate}}");
    create("late", R"({replicas: 1, progressDeadlineSeconds: 1,
                       template: {spec: {containers: [{name: main, image: broken}]}}})");
  }

  void edit(const Object& deployment) override {
    if (deployment.name() == "late") return;
    const int roll = below(12);
    if (deployment["spec"]["paused"] == true && roll % 2 == 0) {
      patch(deployment, "{spec: {paused: false}}");
    } else if (roll < 6) {
      set_image(deployment, one_of({"v1", "v2", "v3", "broken1", "broken2"}));
    } else if (roll < 9) {
      patch(deployment, fmt::format("{{spec: {{replicas: {}}}}}", below(7)));
    } else if (roll < 10) {
      patch(deployment, "{spec: {paused: true}}");
    } else {
      patch(deployment, fmt::format(R"({{metadata: {{annotations: {{
          deprecated.deployment.rollback.to: "{}"}}}}}})",
                                    below(3)));
    }
  }

  void add_facts(const Object& deployment, Facts& facts) const override {
    const Value& status = deployment["status"];
    const std::string name(deployment.name());
    facts.insert(fmt::format("{} at {}: {} {}", name, image_of(deployment),
                             to_json(deployment.annotations()),
                             to_json(status.without("conditions"))));
    // What Progressing says in mid-rollout depends on which counts a program happened to see.
    const bool is_in_rollout = name != "late" && deployment["spec"]["paused"] != true &&
                               (status["availableReplicas"] != status["replicas"] ||
                                status["updatedReplicas"] != status["replicas"]);
    for (const Value& condition : status["conditions"].items()) {
      const bool is_progress = condition["type"] == "Progressing";
      if (is_progress && is_in_rollout) continue;
      const Value timeless = condition.without("lastTransitionTime").without("lastUpdateTime");
      facts.insert(name + to_json(is_progress ? timeless.without("message") : timeless));
    }
    for (const Object& set : cluster().objects().controlled_by(deployment, "ReplicaSet")) {
      const Value& hash = set.labels()["pod-template-hash"];
      const bool has_hash = set.name() == fmt::format("{}-{}", name, hash.as_string()) &&
                            set["spec"]["selector"]["matchLabels"]["pod-template-hash"] == hash;
      facts.insert(fmt::format("{} has {} of {}, hashed {}: {} {}", name, replicas_of(set),
                               image_of(set), has_hash, to_json(set.annotations()),
                               to_json(set["status"].without("observedGeneration"))));
      for (const Object& pod : cluster().objects().controlled_by(set, "Pod"))
        facts.insert(describe(pod));
    }
  }
};

}  // namespace

std::unique_ptr<History> make_deployments(History::Stage stage) {
  return make_history<Deployments>(std::move(stage));
}

}  // namespace keelson::controller_manager::test

// What users do to Deployments, StatefulSets and DaemonSets, and what the manual promises of each.

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/types/apps_v1.h"

#include "tests/simulation/workloads.h"

namespace keelson::simulation {
namespace {

namespace apps = types::apps_v1;

class Deployments final : public WorkloadScenario {
 public:
  explicit Deployments(Users* users)
      : WorkloadScenario(users, apps::Deployment::resource(), {"deployment", "replicaset"}) {
    edit_workload();
  }

 private:
  void edit_workload() override {
    Object deployment = workload_named("web");
    if (deployment.uid().empty() || dice_.percent(10)) {
      const std::size_t surge = dice_.below(3);
      const Value rolling =
          Value::map({{"maxSurge", surge}, {"maxUnavailable", surge == 2 ? 0 : 1}});
      deployment = deployment.with({"spec", "strategy"},
                                   dice_.percent(30) ? Value::map({{"type", "Recreate"}})
                                                     : Value::map({{"rollingUpdate", rolling}}));
    }
    if (deployment.uid().empty() || dice_.percent(40)) {
      deployment = deployment.with({"spec", "replicas"}, dice_.below(4));
    }
    users_.put(deployment.with({"spec", "paused"}, dice_.percent(10))
                   .with({"spec", "progressDeadlineSeconds"}, 60));
  }

  bool may_delete(const Object& set, const Object& deployment) override {
    return set["spec"]["replicas"] == 0 && set["status"]["replicas"].as_integer() == 0 &&
           image_in(set) != image_in(deployment);
  }

  Result<> check_workload(const Object& deployment) override {
    const auto spec = apps::Deployment(deployment).spec();
    std::int64_t pods = 0;
    std::int64_t updated = 0;
    std::int64_t available = 0;
    const std::vector<Object> sets = children_of(deployment, apps::ReplicaSet::resource());
    for (const Object& set : sets) {
      for (const Object& pod : children_of(set, resources::pods())) {
        if (has_failed(pod)) continue;
        ++pods;
        if (image_in(pod) == image_in(deployment)) ++updated;
        if (is_up(pod)) ++available;
      }
    }
    KEELSON_CHECK(check_counts(
        deployment,
        {{"replicas", pods}, {"updatedReplicas", updated}, {"availableReplicas", available}}));
    if (spec.paused() || image_in(deployment) == "broken") return {};
    if (pods != spec.replicas() || updated != pods)
      return finding(kWrongState, deployment, "is unfinished");
    if (std::ssize(sets) == 0 || std::ssize(sets) > spec.revision_history_limit() + 1) {
      return finding(kWrongState, deployment, "has a wrong number of ReplicaSets");
    }
    return {};
  }
};

class StatefulSets final : public WorkloadScenario {
 public:
  explicit StatefulSets(Users* users)
      : WorkloadScenario(users, apps::StatefulSet::resource(), {"statefulset"}) {
    edit_workload();
  }

 private:
  static const Resource& claims() { return types::core_v1::PersistentVolumeClaim::resource(); }
  static std::int64_t ordinal_in(const Object& object) {
    return parse_integer(split(object.name(), '-').back()).value();
  }
  static bool is_to_be_updated(const Object& pod, const Object& set) {
    const auto strategy = apps::StatefulSet(set).spec().update_strategy();
    return image_in(pod) != image_in(set) &&
           ordinal_in(pod) >= strategy.rolling_update().partition();
  }

  void edit_workload() override {
    Object set = workload_named("db");
    if (set.uid().empty()) {
      set = set.with({"spec", "podManagementPolicy"}, dice_.one_of({"OrderedReady", "Parallel"}))
                .with({"spec", "volumeClaimTemplates"},
                      Value::array({Value().with({"metadata", "name"}, "data")}));
    }
    if (set.uid().empty() || dice_.percent(40))
      set = set.with({"spec", "replicas"}, dice_.below(4));
    if (dice_.percent(20)) {
      set = set.with({"spec", "updateStrategy", "rollingUpdate", "partition"}, dice_.below(3));
    }
    if (dice_.percent(30)) {
      set = set.with({"spec", "persistentVolumeClaimRetentionPolicy",
                      dice_.one_of({"whenScaled", "whenScaled", "whenDeleted"})},
                     dice_.one_of({"Delete", "Delete", "Retain"}));
    }
    users_.put(set);
  }

  bool may_delete(const Object& object, const Object& set) override {
    const auto spec = apps::StatefulSet(set).spec();
    if (object.kind() == "ControllerRevision") {
      return image_in(object) != image_in(set) && set["status"]["currentRevision"] != object.name();
    }
    const bool is_scaled_away = ordinal_in(object) >= spec.replicas();
    if (object.kind() == "Pod")
      return is_scaled_away || has_failed(object) || is_to_be_updated(object, set);
    return is_scaled_away &&
           spec.persistent_volume_claim_retention_policy().when_scaled() == "Delete";
  }

  Result<> check_workload(const Object& set) override {
    const std::vector<Object> pods = children_of(set, resources::pods());
    KEELSON_CHECK(check_counts(set, {{"replicas", std::ssize(pods)},
                                     {"availableReplicas", std::ranges::count_if(pods, is_up)}}));
    const auto spec = apps::StatefulSet(set).spec();
    // A Pod that is never ready holds up the others.
    if (std::ranges::count(pods, "broken", image_in) > 0) return {};
    if (std::ssize(pods) != spec.replicas())
      return finding(kWrongState, set, "has a wrong number of Pods");
    for (const Object& pod : pods) {
      if (!is_up(pod) || ordinal_in(pod) >= spec.replicas() || is_to_be_updated(pod, set)) {
        return finding(kWrongState, pod, "should have been replaced");
      }
      const Object* claim =
          users_.store.find(claims(), Key("a", fmt::format("data-{}", pod.name())));
      if (claim == nullptr) continue;
      const bool goes_with_set =
          spec.persistent_volume_claim_retention_policy().when_deleted() == "Delete";
      if (goes_with_set ? !claim->is_controlled_by(set)
                        : claim->metadata().contains("ownerReferences")) {
        return finding(kWrongState, *claim, "has the wrong owner");
      }
    }
    return {};
  }
};

class DaemonSets final : public WorkloadScenario {
 public:
  explicit DaemonSets(Users* users)
      : WorkloadScenario(users, apps::DaemonSet::resource(), {"daemonset"}) {
    for (int count = 0; count < 3; ++count) put_node();
    put_set();
  }

 private:
  // No scheduler runs, so a Pod's Node stays in its affinity.
  static std::string_view node_in(const Object& pod) {
    const Value& required = pod.at(
        {"spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"});
    return required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0].as_string();
  }
  static bool keeps_pod(const Object* node) {
    return node != nullptr && node->label("pool") == "daemons" &&
           (*node)["spec"]["taints"][0]["effect"] != "NoExecute";
  }
  static bool wants_pod(const Object* node) {
    return keeps_pod(node) && (*node)["spec"]["taints"].size() == 0;
  }
  const Object* node_under(const Object& pod) {
    return users_.store.find(resources::nodes(), Key("", node_in(pod)));
  }

  void put_node() {
    Object node = Object::make(resources::nodes(), "", fmt::format("n{}", dice_.below(3)))
                      .with_label("pool", dice_.percent(85) ? "daemons" : "other");
    if (dice_.percent(10)) return users_.remove(node);
    if (dice_.percent(25)) {
      const Value taint =
          Value::map({{"effect", dice_.one_of({"NoSchedule", "NoExecute"})}, {"key", "k"}});
      node = node.with({"spec", "taints"}, Value::array({taint}));
    }
    users_.put(node);
  }

  void put_set() {
    Object set = workload_named("agent").with({"spec", "template", "spec", "nodeSelector", "pool"},
                                              "daemons");
    if (set.uid().empty() || dice_.percent(10)) {
      set = set.with({"spec", "updateStrategy", "rollingUpdate"},
                     Value::map({{dice_.one_of({"maxSurge", "maxUnavailable"}), 1}}));
    }
    users_.put(set);
  }

  void edit_workload() override { dice_.percent(40) ? put_node() : put_set(); }

  bool may_delete(const Object& object, const Object& set) override {
    const bool is_outdated = image_in(object) != image_in(set);
    if (object.kind() == "ControllerRevision") return is_outdated;
    const Object* node = node_under(object);
    if (has_failed(object) || !keeps_pod(node)) return true;
    const bool surges = set.at({"spec", "updateStrategy", "rollingUpdate"}).contains("maxSurge");
    if (is_outdated && !(surges && is_up(object) && wants_pod(node))) return true;
    // Otherwise another Pod on its Node must do the work.
    return std::ranges::any_of(children_of(set, resources::pods()), [&](const Object& other) {
      if (other.uid() == object.uid() || node_in(other) != node_in(object) || other.is_deleting())
        return false;
      return !surges || (image_in(other) != image_in(set)) == is_outdated ||
             (is_outdated && is_up(other));
    });
  }

  Result<> check_workload(const Object& set) override {
    const std::vector<Object> pods = children_of(set, resources::pods());
    const bool is_broken = image_in(set) == "broken";
    std::int64_t desired = 0;
    for (const auto& [key, node] : users_.store.all(resources::nodes())) {
      if (!wants_pod(&node)) continue;
      ++desired;
      const std::int64_t count = std::ranges::count(pods, node.name(), node_in);
      if (count == 0 || count > (is_broken ? 2 : 1))
        return finding(kWrongState, node, "has a wrong number of Pods");
    }
    for (const Object& pod : pods) {
      const Object* node = node_under(pod);
      if (!keeps_pod(node) || has_failed(pod) ||
          (!is_broken && wants_pod(node) && image_in(pod) != image_in(set))) {
        return finding(kWrongState, pod, "should have gone");
      }
    }
    KEELSON_CHECK(check_counts(
        set, {{"desiredNumberScheduled", desired}, {"currentNumberScheduled", desired}}));
    return is_broken ? Result<>()
                     : check_counts(set, {{"numberAvailable", desired},
                                          {"updatedNumberScheduled", desired}});
  }
};

}  // namespace

std::unique_ptr<Scenario> make_daemon_sets(Users* users) {
  return std::make_unique<DaemonSets>(users);
}

std::unique_ptr<Scenario> make_deployments(Users* users) {
  return std::make_unique<Deployments>(users);
}

std::unique_ptr<Scenario> make_stateful_sets(Users* users) {
  return std::make_unique<StatefulSets>(users);
}

}  // namespace keelson::simulation

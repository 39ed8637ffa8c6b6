#include "tests/simulation/housekeeping_model.h"

#include <algorithm>

#include "keelson/async/loop.h"
#include "keelson/types/apps_v1.h"
#include "keelson/types/policy_v1.h"

#include "examples/operator/site.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

using types::policy_v1::PodDisruptionBudget;

// Longer than a few writes in a row can be delayed.
constexpr Duration kLatestEffect = 5min;

bool pod_has_ended(const Object& pod) { return pod["status"].contains("phase"); }

bool holds_condition(const Object& object, std::string_view type) {
  return std::ranges::any_of(object.at({"status", "conditions"}).items(), [&](const Value& each) {
    return each["type"] == type && each["status"] == "True";
  });
}

bool is_shut_down(const Object& node) {
  return node["spec"]["taints"].size() > 0 && !holds_condition(node, "Ready");
}

std::string node_of_pod(const Object& pod) {
  return std::string(pod.at({"spec", "nodeName"}).as_string());
}

}  // namespace

Result<> HousekeepingModel::observe(const Commit& commit) {
  const Object& object = commit.latest();
  const std::string_view kind = object.kind();
  if (kind == "Node") {
    NodeHistory& node = nodes_[std::string(object.name())];
    if (!commit.after && !node.first_missing) node.first_missing = now();
    node.missing_until = commit.after ? std::min(node.missing_until, now()) : Instant::max();
    node.out_of_service_until = commit.after && is_shut_down(object)
                                    ? Instant::max()
                                    : std::min(node.out_of_service_until, now());
  }
  if (kind == "Pod") {
    NodeHistory& node = nodes_[node_of_pod(object)];
    if (node.missing_until == Instant::max() && !node.first_missing) node.first_missing = now();
    if (pod_has_ended(object)) finished_pods_.emplace(object.uid());
  }
  if (commit.actor != Actor::program) return {};
  if (kind == "Pod" && commit.before) return judge_pod_write(commit);
  const bool is_allowed =
      commit.after && ((kind == "ServiceAccount" && object.name() == "default" && !commit.before) ||
                       (kind == "ConfigMap" && object.name() == "kube-root-ca.crt") ||
                       (kind == "PodDisruptionBudget" && commit.before &&
                        (*commit.before)["spec"] == object["spec"]));
  if (!is_allowed) return finding(kTrespass, object, "is not the program's to write");
  if (kind != "PodDisruptionBudget") return {};
  const auto status = PodDisruptionBudget(object).status();
  if (status.disruptions_allowed() <=
      std::max<std::int64_t>(status.current_healthy() - status.desired_healthy(), 0)) {
    return {};
  }
  return finding(kWrongState, object, "allows more disruptions than it has Pods to spare");
}

bool HousekeepingModel::is_stranded(const Object& pod) const {
  if (node_of_pod(pod).empty()) return pod.is_deleting();
  const NodeHistory& node = nodes_.at(node_of_pod(pod));
  const Instant recently = now() - kLatestEffect;
  return (pod.is_deleting() && node.out_of_service_until > recently) ||
         (node.missing_until > recently && node.first_missing &&
          *node.first_missing + 40s <= now());
}

Result<> HousekeepingModel::judge_pod_write(const Commit& commit) const {
  const Object& before = *commit.before;
  if (!commit.after || commit.after->is_deleting() != before.is_deleting()) {
    const bool is_surplus = std::ssize(finished_pods_) > kMostFinishedPods;
    if (pod_has_ended(before) && (is_surplus || is_stranded(before))) return {};
    return finding(kTrespass, before, "was deleted without cause");
  }
  if (commit.after->at({"status", "phase"}) != before.at({"status", "phase"})) {
    if (!pod_has_ended(before) && is_stranded(before)) return {};
    return finding(kTrespass, before, "was marked as Failed without cause");
  }
  if (holds_condition(before, "DisruptionTarget") && !before.is_deleting() &&
      holds_condition(before, "Ready") == holds_condition(*commit.after, "Ready")) {
    return {};
  }
  return finding(kTrespass, before, "was changed without cause");
}

Result<> HousekeepingModel::check_rest() const {
  std::int64_t finished = 0;
  for (const auto& [key, pod] : store_->all(resources::pods())) {
    const std::string node = node_of_pod(pod);
    if (!node.empty() && store_->find(resources::nodes(), Key("", node)) == nullptr)
      return finding(kWrongState, pod, "has outlived its Node");
    if (pod_has_ended(pod) && ++finished > kMostFinishedPods)
      return finding(kWrongState, pod, "is one finished Pod too many");
    if (!pod_has_ended(pod) && holds_condition(pod, "DisruptionTarget"))
      return finding(kWrongState, pod, "is still a DisruptionTarget");
  }
  for (const auto& [key, ns] : store_->all(resources::namespaces())) {
    const Object* map = store_->find(resources::config_maps(), Key(ns.name(), "kube-root-ca.crt"));
    if (map == nullptr || (*map)["data"] != Value::map({{"ca.crt", kRootCa}}) ||
        store_->find(resources::service_accounts(), Key(ns.name(), "default")) == nullptr) {
      return finding(kWrongState, ns, "lacks its account or the root CA");
    }
  }
  for (const auto& [key, budget] : store_->all(PodDisruptionBudget::resource())) {
    KEELSON_CHECK(check_budget(budget));
  }
  return {};
}

Result<> HousekeepingModel::check_budget(const Object& budget) const {
  const PodDisruptionBudget typed(budget);
  std::int64_t pods = 0;
  std::int64_t healthy = 0;
  std::map<std::string, std::int64_t> scales;
  for (const auto& [key, pod] : store_->all(resources::pods())) {
    if (pod.labels()["app"] != typed.spec().selector().match_labels()["app"]) continue;
    ++pods;
    if (holds_condition(pod, "Ready")) ++healthy;
    const Value& owner = pod.metadata()["ownerReferences"][0];
    const Object* found =
        store_->find(owner["kind"] == "Site" ? kSites : types::apps_v1::ReplicaSet::resource(),
                     Key(pod.ns(), owner["name"].as_string()));
    if (found != nullptr)
      scales[std::string(found->uid())] = found->at({"spec", "replicas"}).as_integer();
  }
  std::int64_t desired = typed.spec().min_available().as_integer();
  if (!typed.spec().max_unavailable().is_null()) {
    pods = 0;
    for (const auto& [uid, scale] : scales) pods += scale;
    desired = std::max<std::int64_t>(pods - typed.spec().max_unavailable().as_integer(), 0);
  }
  const auto status = typed.status();
  const std::int64_t allowed = pods > 0 ? std::max<std::int64_t>(healthy - desired, 0) : 0;
  if (status.current_healthy() != healthy || status.desired_healthy() != desired ||
      status.expected_pods() != pods || status.disruptions_allowed() != allowed ||
      status.disrupted_pods().size() > 0 ||
      status.observed_generation() != typed.metadata().generation() ||
      holds_condition(budget, "DisruptionAllowed") != (allowed > 0)) {
    return finding(kWrongState, budget, "has a wrong status");
  }
  return {};
}

}  // namespace keelson::simulation

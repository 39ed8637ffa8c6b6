#include "tests/simulation/replica_sets_model.h"

#include <algorithm>

#include "keelson/async/loop.h"
#include "keelson/types/apps_v1.h"

#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

// The program waits a minute for its cache to show a write, so it must know of any this recent.
constexpr Duration kKnownFor = 55s;

std::string owner_of(const Object& pod) {
  return std::string(pod.metadata()["ownerReferences"][0]["uid"].as_string());
}

std::string_view app_of(const Object& set) {
  return set.at({"spec", "template", "metadata", "labels", "app"}).as_string();
}

bool is_replica(const Object& pod) {
  return !pod.is_deleting() && pod.at({"status", "phase"}) != "Failed";
}

}  // namespace

void ReplicaSetsModel::excuse_miscounts() { excused_until_ = now() + 3min; }

Result<> ReplicaSetsModel::observe(const Commit& commit) {
  const Object& object = commit.latest();
  const bool is_programs = commit.actor == Actor::program;
  if (object.kind() == resource_.kind) {
    const std::int64_t wanted = object.at({"spec", "replicas"}).as_integer();
    const History first{.app = std::string(app_of(object)), .fewest_wanted = wanted};
    History& history = sets_.try_emplace(std::string(object.uid()), first).first->second;
    history.fewest_wanted = std::min(history.fewest_wanted, wanted);
    history.most_wanted = std::max(history.most_wanted, wanted);
    const bool is_status_only =
        commit.before && commit.after && (*commit.before)["spec"] == object["spec"];
    if (is_programs && !is_status_only) return finding(kTrespass, object, "is a user's");
  }
  if (object.kind() != "Pod") return {};
  if (const auto set = sets_.find(owner_of(object)); set != sets_.end()) {
    set->second.pods.emplace(object.uid());
  }
  if (!is_programs) return {};
  if (!commit.before) return judge_creation(object);
  if (!commit.after || object.is_deleting() != commit.before->is_deleting()) {
    return judge_deletion(object);
  }
  return judge_edit(*commit.before, object);
}

Result<> ReplicaSetsModel::judge_creation(const Object& pod) {
  const auto set = sets_.find(owner_of(pod));
  if (set == sets_.end()) return finding(kWrongState, pod, "was made for no ReplicaSet");
  History& history = set->second;
  history.created.emplace(pod.uid(), now());
  std::int64_t known = 0;
  for (const auto& [key, other] : store_->all(resources::pods())) {
    const auto created = history.created.find(other.uid());
    const bool is_recent = created != history.created.end() && now() < created->second + kKnownFor;
    if (is_recent && is_replica(other) && owner_of(other) == set->first) ++known;
  }
  if (known <= history.most_wanted || now() < excused_until_) return {};
  return finding(kWrongState, pod, "is one more than its ReplicaSet ever wanted");
}

// A delete names only the UID, so the Pod may have changed hands since the program saw it.
Result<> ReplicaSetsModel::judge_deletion(const Object& pod) {
  bool was_owned = false;
  for (auto& [uid, history] : sets_) {
    if (!history.pods.contains(pod.uid())) continue;
    was_owned = true;
    const auto recent = std::ranges::count_if(
        history.deleted, [](const auto& entry) { return now() < entry.second + kKnownFor; });
    if (std::ssize(history.pods) - recent <= history.fewest_wanted) continue;
    if (owner_of(pod) == uid) history.deleted.emplace(pod.uid(), now());
    return {};
  }
  if (!was_owned) return finding(kTrespass, pod, "never belonged to a ReplicaSet");
  if (now() < excused_until_) return {};
  return finding(kTrespass, pod, "was deleted by a ReplicaSet that never had one to spare");
}

Result<> ReplicaSetsModel::judge_edit(const Object& before, const Object& after) const {
  const auto rest_of = [](const Object& pod) {
    return pod.without({"metadata", "ownerReferences"}).without({"metadata", "resourceVersion"});
  };
  const bool is_adoption = owner_of(before).empty();
  const auto set = sets_.find(owner_of(is_adoption ? after : before));
  if (set != sets_.end() && rest_of(before) == rest_of(after) && is_replica(before) &&
      (before.label("app") == set->second.app) == is_adoption &&
      (is_adoption || owner_of(after).empty())) {
    return {};
  }
  return finding(kTrespass, before, "was changed, and neither rightly adopted nor released");
}

Result<> ReplicaSetsModel::check_rest() const {
  for (const auto& [key, set] : store_->all(resource_)) {
    KEELSON_CHECK(check_set(set));
  }
  return {};
}

// The rest has been longer than any minReadySeconds, so each ready Pod is available.
Result<> ReplicaSetsModel::check_set(const Object& set) const {
  std::int64_t replicas = 0;
  std::int64_t ready = 0;
  for (const auto& [key, pod] : store_->all(resources::pods())) {
    if (!is_replica(pod)) continue;
    const bool matches = pod.label("app") == app_of(set);
    if (matches && owner_of(pod).empty()) return finding(kWrongState, pod, "was not adopted");
    if (owner_of(pod) != set.uid()) continue;
    if (!matches) return finding(kWrongState, pod, "was not released");
    ++replicas;
    if (pod["status"]["conditions"][0]["status"] == "True") ++ready;
  }
  const types::apps_v1::ReplicaSet typed(set);
  if (replicas != typed.spec().replicas()) {
    return finding(kWrongState, set, fmt::format("has {} Pods", replicas));
  }
  const auto status = typed.status();
  if (status.replicas() != replicas || status.ready_replicas() != ready ||
      status.available_replicas() != ready || !status.conditions().empty() ||
      status.observed_generation() != typed.metadata().generation()) {
    return finding(kWrongState, set, "has a wrong status");
  }
  return {};
}

}  // namespace keelson::simulation

#include "tests/simulation/workloads.h"

#include <algorithm>

#include "apps/controller_manager/controllers.h"

namespace keelson::simulation {
namespace {

bool is_owned_by_pod(const Value& object) {
  return object["metadata"]["ownerReferences"][0]["kind"] == "Pod";
}

const Resource& resource_of_kind(std::string_view kind) {
  return std::ranges::find(served_kinds(), kind,
                           [](const Kind& each) -> std::string_view { return each.resource.kind; })
      ->resource;
}

}  // namespace

WorkloadScenario::WorkloadScenario(Users* users, Resource resource,
                                   std::vector<std::string> controllers)
    : users_(*users),
      dice_(users->dice),
      resource_(std::move(resource)),
      controllers_(std::move(controllers)) {
  users_.open_namespaces({"a"});
  kubelet_.spawn(run_kubelet());
}

void WorkloadScenario::wire(Process& process) {
  for (Controller controller :
       controller_manager::make_controllers({.controllers = controllers_}).value()) {
    if (process.tamper) process.tamper(controller);
    if (controller.resource == resource_) {
      auto& reconcile = std::get<ObjectReconciler>(controller.reconcile);
      reconcile = ObjectReconciler(reconcile_watched, Watched{reconcile, this});
    }
    process.runtime.add(std::move(controller));
  }
}

Result<Plan> WorkloadScenario::reconcile_watched(const Object& workload, View& view,
                                                 const Watched& watched) {
  KEELSON_TRY(Plan plan, watched.reconcile(workload, view));
  for (const Write& write : plan.writes()) {
    if (write.verb != Write::Verb::remove && !is_owned_by_pod(write.patch)) continue;
    watched.scenario->intents_.insert_or_assign(
        std::string(write.object.uid()),
        Intent{resource_of_kind(write.object.kind()), write.object.key(), workload.key(),
               std::string(workload.uid())});
  }
  watched.scenario->review_intents();
  return plan;
}

void WorkloadScenario::review_intents() {
  std::erase_if(intents_, [&](const auto& entry) {
    const auto& [uid, intent] = entry;
    const Object* object = users_.store.find(intent.resource, intent.key);
    const Object* owner = users_.store.find(resource_, intent.owner);
    const bool is_right =
        object != nullptr && object->uid() == uid && owner != nullptr &&
        owner->uid() == intent.owner_uid && !owner->is_deleting() &&
        (object->kind() == "PersistentVolumeClaim" || object->is_controlled_by(*owner)) &&
        may_delete(*object, *owner);
    if (is_right) deletable_.insert(uid);
    return is_right;
  });
}

void WorkloadScenario::edit() {
  const std::size_t roll = dice_.below(100);
  if (roll < 2 || users_.store.all(resources::namespaces()).empty()) return users_.edit_namespace();
  const auto victim = users_.any(roll < 8 ? resource_ : resources::pods());
  if (roll >= 35 || !victim) return edit_workload();
  if (roll < 20) {
    if (dice_.percent(30)) users_.toggle_hold(*victim);
    return users_.remove(*victim);
  }
  // A Pod that is not ready becomes so again, unless it has failed.
  const Value phase =
      Value::map({{"phase", roll < 28 || has_failed(*victim) ? "Failed" : "Pending"}});
  users_.put_status(victim->with({"status"}, roll < 24 ? phase.with("reason", "OutOfcpu") : phase));
}

Result<> WorkloadScenario::observe(const Commit& commit) {
  const Object& object = commit.latest();
  if (object.kind() == "Pod") wake_kubelet();
  review_intents();
  if (commit.actor != Actor::program || !commit.before) return {};
  if (object.kind() == resource_.kind) {
    if (commit.after && (*commit.before)["spec"] == object["spec"]) return {};
    return finding(kTrespass, object, "is a user's");
  }
  const bool is_deleted =
      !commit.after || object.is_deleting() != commit.before->is_deleting() ||
      (is_owned_by_pod(object.value()) && !is_owned_by_pod(commit.before->value()));
  // The scenario of ReplicaSets judges what those delete.
  const bool is_replica = object.metadata()["ownerReferences"][0]["kind"] == "ReplicaSet";
  if (!is_deleted || is_replica || deletable_.contains(object.uid())) return {};
  return finding(kTrespass, object, "was deleted, which was never right");
}

Result<> WorkloadScenario::check_rest() {
  for (const auto& [key, workload] : users_.store.all(resource_)) {
    KEELSON_CHECK(check_counts(
        workload, {{"observedGeneration", workload.metadata()["generation"].as_integer()}}));
    KEELSON_CHECK(check_workload(workload));
  }
  return {};
}

std::function<void()> WorkloadScenario::back_up() {
  return [this] {
    review_intents();
    wake_kubelet();
  };
}

void WorkloadScenario::wake_kubelet() {
  has_pods_to_start_ = true;
  pods_changed_.notify();
}

Task<> WorkloadScenario::run_kubelet() {
  const auto pace = dice_.one_of<Duration>({50ms, 5s});
  while (true) {
    while (!has_pods_to_start_) co_await pods_changed_.wait();
    co_await sleep_for(dice_.up_to(pace));
    has_pods_to_start_ = false;
    const Objects pods = users_.store.all(resources::pods());
    for (const auto& [key, pod] : pods) {
      if (has_failed(pod) || pod.at({"status", "phase"}) == "Running") continue;
      const Value readiness = Value::map({{"lastTransitionTime", format_timestamp(wall_time())},
                                          {"status", image_in(pod) == "broken" ? "False" : "True"},
                                          {"type", "Ready"}});
      users_.put_status(pod.with({"status", "phase"}, "Running")
                            .with({"status", "conditions"}, Value::array({readiness})));
      if (dice_.percent(50)) break;
    }
  }
}

Object WorkloadScenario::workload_named(std::string_view name) {
  const Value labels = Value::map({{"app", name}});
  const Object* present = users_.store.find(resource_, Key("a", name));
  if (present != nullptr && dice_.percent(50)) return *present;
  const Value container = Value::map({{"image", dice_.one_of({"v1", "v1", "v2", "v3", "broken"})}});
  return (present != nullptr ? *present : Object::make(resource_, "a", name))
      .with({"spec", "minReadySeconds"}, dice_.one_of({0, 0, 0, 10}))
      .with({"spec", "revisionHistoryLimit"}, dice_.one_of({0, 1}))
      .with({"spec", "selector", "matchLabels"}, labels)
      .with({"spec", "template", "metadata", "labels"}, labels)
      .with({"spec", "template", "spec", "containers"}, Value::array({container}));
}

std::vector<Object> WorkloadScenario::children_of(const Object& owner, const Resource& resource) {
  std::vector<Object> children;
  for (const auto& [key, object] : users_.store.all(resource)) {
    if (object.is_controlled_by(owner)) children.push_back(object);
  }
  return children;
}

std::string_view WorkloadScenario::image_in(const Object& object) {
  const Value& holder = object.kind() == "ControllerRevision" ? object["data"] : object.value();
  const Value& spec = object.kind() == "Pod" ? object["spec"] : holder["spec"]["template"]["spec"];
  return spec["containers"][0]["image"].as_string();
}

bool WorkloadScenario::is_up(const Object& pod) {
  return !pod.is_deleting() && pod["status"]["conditions"][0]["status"] == "True";
}

Result<> WorkloadScenario::check_counts(const Object& workload,
                                        const std::map<std::string_view, std::int64_t>& counts) {
  for (const auto& [field, count] : counts) {
    if (workload["status"][field].as_integer() == count) continue;
    return finding(kWrongState, workload, fmt::format("should have {} as its {}", count, field));
  }
  return {};
}

}  // namespace keelson::simulation

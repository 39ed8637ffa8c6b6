#include "keelson/base/text.h"
#include "keelson/types/apps_v1.h"

#include "apps/controller_manager/controllers.h"
#include "tests/simulation/replica_sets_model.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

// A reconciler, and the model that must hear when one of its writes may have been lost.
struct Observed {
  ObjectReconciler reconcile;
  ReplicaSetsModel* model;
};

Result<Plan> reconcile_observed(const Object& set, View& view, const Observed& observed) {
  const std::optional<Failure> failure = view.last_failure();
  if (failure && (failure->verb == Write::Verb::create || failure->verb == Write::Verb::remove)) {
    observed.model->excuse_miscounts();
  }
  return observed.reconcile(set, view);
}

// The controller of ReplicaSets or of ReplicationControllers, on a cache of Pods that it shares as
// in `keelson controller-manager`.
class ReplicaSets final : public Scenario {
 public:
  ReplicaSets(Users* users, const Resource& resource)
      : users_(*users), dice_(users->dice), sets_(resource), model_(&users->store, resource) {
    users_.open_namespaces({"a"});
    put_set();
    for (int count = 0; count < 2; ++count) put_pod();
  }

  void wire(Process& process) override {
    if (std::exchange(has_started_, true)) model_.excuse_miscounts();
    std::vector<Controller> controllers =
        controller_manager::make_controllers(
            {.controllers = {to_lower(sets_.kind), "endpoint", "endpointslice",
                             "endpointslicemirroring"}})
            .value();
    auto& reconcile = std::get<ObjectReconciler>(controllers.front().reconcile);
    reconcile = ObjectReconciler(reconcile_observed, Observed{reconcile, &model_});
    for (Controller& controller : controllers) process.add(std::move(controller));
  }

  void edit() override {
    const std::size_t roll = dice_.below(100);
    if (roll < 35) return put_set();
    if (roll < 47) return put_pod();
    if (roll < 80) return edit_pod();
    if (roll < 83 || users_.store.all(resources::namespaces()).empty()) {
      return users_.edit_namespace();
    }
    const auto object = users_.any(dice_.percent(70) ? resources::pods() : sets_);
    if (!object) return;
    if (dice_.percent(30)) users_.toggle_hold(*object);
    users_.remove(*object);
  }

  Result<> observe(const Commit& commit) override { return model_.observe(commit); }
  Result<> check_rest() override { return model_.check_rest(); }
  std::function<void()> back_up() override { return backup_of(&model_); }

 private:
  std::string_view any_app() { return dice_.one_of({"web", "web", "db"}); }

  // Two of the three have the same selector.
  void put_set() {
    const std::string_view name = dice_.one_of({"web", "web", "web-rival", "db"});
    const Value labels = Value::map({{"app", name.substr(0, name.find('-'))}});
    const Object blank = Object::make(sets_, "a", name);
    if (dice_.percent(10)) users_.remove(blank);
    users_.put(users_.store.get(sets_, blank.key())
                   .value_or(blank)
                   .with({"spec", "replicas"}, dice_.one_of({0, 1, 2, 2, 3, 5}))
                   .with({"spec", "minReadySeconds"}, dice_.one_of({0, 30}))
                   .with({"spec", "selector"},
                         sets_.group.empty() ? labels : Value::map({{"matchLabels", labels}}))
                   .with({"spec", "template", "metadata", "labels"}, labels)
                   .with({"spec", "template", "spec", "nodeName"}, "n1"));
  }

  // An orphan, or a Pod that something else controls.
  void put_pod() {
    Object pod = Object::make(resources::pods(), "a", fmt::format("p{}", dice_.below(4)))
                     .with_label("app", any_app());
    const auto ns = users_.any(resources::namespaces());
    if (ns && dice_.percent(30)) pod = pod.controlled_by(*ns);
    users_.remove(pod);
    static_cast<void>(users_.store.create(Actor::user, pod));
  }

  void edit_pod() {
    const auto pod = users_.any(resources::pods());
    if (!pod) return;
    const std::size_t roll = dice_.below(10);
    if (roll < 3) return users_.put(pod->with_label("app", dice_.one_of({"web", "db", "debug"})));
    if (roll < 4) return users_.put_status(pod->with({"status", "phase"}, "Failed"));
    const Value readiness = Value::map({{"lastTransitionTime", format_timestamp(wall_time())},
                                        {"status", dice_.one_of({"True", "True", "False"})},
                                        {"type", "Ready"}});
    users_.put_status(pod->with({"status", "conditions"}, Value::array({readiness})));
  }

  Users& users_;
  Dice& dice_;
  Resource sets_;
  ReplicaSetsModel model_;
  bool has_started_ = false;
};

}  // namespace

std::unique_ptr<Scenario> make_replica_sets(Users* users) {
  return std::make_unique<ReplicaSets>(users, types::apps_v1::ReplicaSet::resource());
}

std::unique_ptr<Scenario> make_replication_controllers(Users* users) {
  return std::make_unique<ReplicaSets>(users, types::core_v1::ReplicationController::resource());
}

}  // namespace keelson::simulation

#include "keelson/controller/conditions.h"
#include "keelson/types/apps_v1.h"
#include "keelson/types/policy_v1.h"

#include "apps/controller_manager/controllers.h"
#include "examples/operator/site.h"
#include "tests/simulation/housekeeping_model.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

using types::policy_v1::PodDisruptionBudget;

// Pod garbage collection, disruption budgets, service accounts and the root CA publisher.
class Housekeeping final : public Scenario {
 public:
  explicit Housekeeping(Users* users) : users_(*users), dice_(users->dice), model_(&users->store) {
    users_.open_namespaces({"a", "b"});
    users_.put(Object::make(resources::nodes(), "", "n1"));
    put_budget();
    for (int count = 0; count < 3; ++count) put_pod();
  }

  void wire(Process& process) override {
    std::vector<Controller> controllers =
        controller_manager::make_controllers(
            {.controllers = {"podgc", "disruption", "serviceaccount", "root-ca-cert-publisher"},
             .root_ca = std::string(HousekeepingModel::kRootCa),
             .terminated_pod_gc_threshold = HousekeepingModel::kMostFinishedPods})
            .value();
    for (Controller& controller : controllers) process.add(std::move(controller));
  }

  void edit() override {
    const std::size_t roll = dice_.below(100);
    if (roll < 20) return put_pod();
    if (roll < 55) return edit_pod();
    if (roll < 72) return edit_node();
    if (roll < 80) return put_budget();
    if (roll < 86) return allow_eviction();
    if (roll < 90) return users_.edit_namespace();
    const std::string_view ns = users_.any_namespace();
    const Object map =
        Object::make(resources::config_maps(), ns, dice_.one_of({"kube-root-ca.crt", "other"}));
    if (roll < 94) return users_.put(map.with({"data", "ca.crt"}, users_.fresh_text()));
    users_.remove(roll < 97 ? map : Object::make(resources::service_accounts(), ns, "default"));
  }

  Result<> observe(const Commit& commit) override { return model_.observe(commit); }
  Result<> check_rest() override { return model_.check_rest(); }
  std::function<void()> back_up() override { return backup_of(&model_); }

 private:
  void put_budget() {
    users_.put(Object::make(PodDisruptionBudget::resource(), "a", dice_.one_of({"x", "y"}))
                   .with({"spec", "selector", "matchLabels", "app"}, dice_.one_of({"web", "db"}))
                   .with({"spec", dice_.one_of({"minAvailable", "maxUnavailable"})},
                         dice_.one_of({1, 2})));
  }

  // Its owner is a ReplicaSet, a custom resource or nothing. No watch tells of a custom resource's
  // scale, so that stays the same.
  void put_pod() {
    Object pod = Object::make(resources::pods(), "a", fmt::format("p{}", dice_.below(6)))
                     .with_label("app", dice_.one_of({"web", "web", "db"}))
                     .with({"spec", "nodeName"}, dice_.one_of({"n1", "n1", "n1", "n2", ""}));
    const bool is_custom = dice_.percent(30);
    const Resource& owners = is_custom ? kSites : types::apps_v1::ReplicaSet::resource();
    users_.put(Object::make(owners, "a", "owner")
                   .with({"spec", "replicas"}, is_custom ? 2 : dice_.one_of({1, 3})));
    const auto owner = users_.any(owners);
    if (owner && dice_.percent(80)) pod = pod.controlled_by(*owner);
    users_.remove(pod);
    if (const auto made = users_.store.create(Actor::user, pod))
      set_condition(*made, "Ready", true);
  }

  void set_condition(const Object& object, std::string_view type, bool holds) {
    const Value condition = Value::map({{"type", type}, {"status", holds ? "True" : "False"}});
    users_.put_status(
        object.with({"status", "conditions"},
                    with_condition(object.at({"status", "conditions"}), condition, wall_time())));
  }

  void edit_pod() {
    const auto pod = users_.any(resources::pods());
    if (!pod) return;
    const std::size_t roll = dice_.below(10);
    if (roll < 3) return set_condition(*pod, "Ready", dice_.percent(50));
    if (roll < 4) return set_condition(*pod, "DisruptionTarget", true);
    if (roll < 8 && !pod->at({"status"}).contains("phase"))
      return users_.put_status(pod->with({"status", "phase"}, "Succeeded"));
    if (dice_.percent(70)) users_.toggle_hold(*pod);
    users_.remove(*pod);
  }

  void edit_node() {
    Object node = Object::make(resources::nodes(), "", dice_.one_of({"n1", "n2"}));
    if (dice_.percent(35)) return users_.remove(node);
    if (dice_.percent(40)) {
      const Value taint = Value::map({{"key", "node.kubernetes.io/out-of-service"}});
      node = node.with({"spec", "taints"}, Value::array({taint}));
    }
    users_.put(node);
    set_condition(node, "Ready", dice_.percent(50));
  }

  // What the API server does to a budget before it deletes an evicted Pod.
  void allow_eviction() {
    const auto budget = users_.any(PodDisruptionBudget::resource());
    const auto pod = users_.any(resources::pods());
    if (!budget || !pod) return;
    const std::int64_t allowed = PodDisruptionBudget(*budget).status().disruptions_allowed();
    if (allowed == 0) return;
    users_.put_status(
        budget->with({"status", "disruptionsAllowed"}, allowed - 1)
            .with({"status", "disruptedPods", pod->name()}, format_timestamp(wall_time())));
  }

  Users& users_;
  Dice& dice_;
  HousekeepingModel model_;
};

}  // namespace

std::unique_ptr<Scenario> make_housekeeping(Users* users) {
  return std::make_unique<Housekeeping>(users);
}

}  // namespace keelson::simulation

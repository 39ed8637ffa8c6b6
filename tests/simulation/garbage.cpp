#include <algorithm>

#include "apps/controller_manager/controllers.h"
#include "apps/controller_manager/served/follower.h"
#include "examples/operator/site.h"
#include "tests/simulation/garbage_model.h"

namespace keelson::simulation {
namespace {

Task<> follow_kinds(controller_manager::KindsFollower follower) {
  const Result<> ended = co_await controller_manager::KindsFollower::follow(std::move(follower));
  if (!ended) fatal(ended.error().message());
}

// The garbage collector and the namespace controller, in place of the store's own.
class Garbage final : public Scenario {
 public:
  explicit Garbage(Users* users) : users_(*users), dice_(users->dice), model_(&users->store) {
    users_.store.leaves_chores_to_program = true;
    for (const char* name : {"a", "b"}) open_namespace(name);
    for (int count = 0; count < 4; ++count) put_object();
  }

  void wire(Process& process) override {
    const controller_manager::Settings settings{.controllers = {"garbagecollector", "namespace"}};
    const auto add_all = [running = &process, settings] {
      std::vector<Controller> controllers = controller_manager::make_controllers(settings).value();
      if (running->tamper) std::ranges::for_each(controllers, running->tamper);
      return running->runtime.set_controllers("all", std::move(controllers));
    };
    process.tasks.spawn(follow_kinds({&process.runtime, settings.kinds, add_all}));
  }

  void edit() override {
    const std::size_t roll = dice_.below(100);
    if (roll < 50) return put_object();
    if (roll < 58) return edit_namespace();
    if (roll < 62) {
      users_.store.has_failing_group = !users_.store.has_failing_group;
      return model_.forget_undiscovered();
    }
    const std::optional<Object> object = users_.any(any_kind());
    if (!object || object->is_deleting()) return;
    if (roll < 75) return give_owners(*object);
    if (dice_.percent(25)) users_.toggle_hold(*object);
    static_cast<void>(
        users_.store.remove(Actor::user, *object,
                            {.propagation = dice_.one_of({"Background", "Foreground", "Orphan"})}));
  }

  Result<> observe(const Commit& commit) override { return model_.observe(commit); }
  Result<> check_rest() override { return model_.check_rest(); }
  std::function<void()> back_up() override {
    return [this] { model_.forget_undiscovered(); };
  }

 private:
  const Resource& any_kind() {
    return *dice_.one_of({&resources::config_maps(), &resources::config_maps(), &resources::pods(),
                          &kSites, &resources::nodes()});
  }
  std::string_view any_namespace() { return dice_.one_of({"a", "a", "a", "a", "b"}); }

  void open_namespace(std::string_view name) {
    users_.put(Object::make(resources::namespaces(), "", name)
                   .with({"spec", "finalizers"}, Value::array({"kubernetes"})));
  }

  void edit_namespace() {
    const std::string_view name = dice_.one_of({"a", "b"});
    const Object* ns = users_.store.find(resources::namespaces(), Key("", name));
    if (ns == nullptr) return open_namespace(name);
    users_.remove(*ns);
  }

  // Names come again, so that a reference may lead to a namesake of its owner.
  void put_object() {
    const Resource& resource = any_kind();
    const Object object = Object::make(resource, resource.namespaced ? any_namespace() : "",
                                       dice_.one_of({"x", "y", "z", "w"}));
    const Object* known = users_.store.find(resource, object.key());
    if (known == nullptr || !known->is_deleting()) give_owners(object);
  }

  // They may be in another namespace, form a cycle, or not exist.
  void give_owners(const Object& object) {
    std::vector<Value> references;
    for (std::size_t count = dice_.one_of({0, 1, 1, 1, 2, 3}); count > 0; --count) {
      const std::optional<Object> owner = users_.any(any_kind());
      // Nothing can stop an owner from going just as a dependent is added.
      if (!owner || owner->is_deleting()) continue;
      const Value reference = Value::map({{"apiVersion", owner->api_version()},
                                          {"kind", owner->kind()},
                                          {"name", owner->name()},
                                          {"uid", owner->uid()},
                                          {"blockOwnerDeletion", dice_.percent(70)}});
      // An owner that cannot be looked for keeps its dependent whatever becomes of the others.
      const bool is_unknown = dice_.percent(4);
      if (is_unknown || (object.ns().empty() && !owner->ns().empty())) {
        references = {is_unknown ? reference.with("kind", "Unknown").with("uid", "unknown")
                                 : reference};
        break;
      }
      if (std::ranges::count(references, reference["uid"],
                             [](const Value& each) { return each["uid"]; }) == 0) {
        references.push_back(dice_.percent(6) ? reference.with("uid", users_.fresh_text())
                                              : reference);
      }
    }
    users_.put(object.with({"metadata", "ownerReferences"}, Value::array(std::move(references))));
  }

  Users& users_;
  Dice& dice_;
  GarbageModel model_;
};

}  // namespace

std::unique_ptr<Scenario> make_garbage(Users* users) { return std::make_unique<Garbage>(users); }

}  // namespace keelson::simulation

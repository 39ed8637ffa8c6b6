#include "tests/simulation/volumes.h"

#include "keelson/async/loop.h"

#include "apps/controller_manager/controllers.h"
#include "apps/controller_manager/volumes/attachable.h"
#include "tests/simulation/volumes_model.h"

namespace keelson::simulation {
namespace volumes {
namespace {

// A reconciler whose plans the model hears of.
template <class Reconciler>
struct Overheard {
  Reconciler reconcile;
  VolumesModel* model;
};

template <class Reconciler, class Subject>
void overhear(Controller& controller, VolumesModel* model) {
  const auto* sound = std::get_if<Reconciler>(&controller.reconcile);
  if (sound == nullptr) return;
  const auto run = [](const Subject& subject, View& view, const Overheard<Reconciler>& both) {
    Result<Plan> plan = both.reconcile(subject, view);
    if (plan) both.model->decided(*plan);
    return plan;
  };
  controller.reconcile = Reconciler(run, Overheard<Reconciler>{*sound, model});
}

class Volumes final : public Scenario {
 public:
  explicit Volumes(Users* users) : users_(*users), dice_(users->dice), model_(&users->store) {
    users_.open_namespaces({"a"});
    users_.put(Object::make(types::storage_v1::StorageClass::resource(), "", "dynamic")
                   .with({"provisioner"}, "disks"));
    users_.put(Object::make(types::resource_v1::ResourceClaimTemplate::resource(), "a", "gpu")
                   .with({"spec", "spec", "devices"}, "one"));
    users_.put(Object::make(ResourceClaim::resource(), "a", "shared"));
    for (const std::string_view name : {"n1", "n2"}) put_node(name, true, false);
    for (int count = 0; count < 2; ++count) {
      create_volume();
      create_claim();
      create_pod();
    }
    others_.spawn(run_others());
    others_.spawn(move_pods_at_bad_moments());
    others_.spawn(reserve_volumes_at_bad_moments());
  }

  void wire(Process& process) override {
    controller_manager::Settings settings{
        .controllers = {"persistentvolume-binder", "attachdetach", "persistentvolume-expander",
                        "ephemeral-volume", "pv-protection", "pvc-protection",
                        "volumeattributesclass-protection-controller", "resourceclaim-controller"}};
    settings.volumes.force_detach_timeout = VolumesModel::kForceDetachTimeout;
    std::vector<Controller> controllers = controller_manager::make_controllers(settings).value();
    for (Controller& controller : controllers) {
      if (process.tamper) process.tamper(controller);
      overhear<KeyReconciler, Key>(controller, &model_);
      overhear<ObjectReconciler, Object>(controller, &model_);
    }
    if (!process.runtime.set_controllers("volumes", std::move(controllers)))
      fatal("the controllers' caches conflict");
  }

  void edit() override {
    const std::size_t roll = dice_.below(100);
    if (roll < 12) return create_volume();
    if (roll < 27) return create_claim();
    if (roll < 46) return create_pod();
    if (roll < 52) return attach_as_an_earlier_leader();
    if (roll < 66) return edit_pod();
    if (roll < 78) return remove_any(PersistentVolumeClaim::resource());
    if (roll < 85) return edit_volume();
    if (roll < 87) return remove_any(VolumeAttachment::resource());
    if (roll < 90) return edit_attributes_class();
    const std::string_view name = dice_.one_of({"n1", "n2"});
    if (roll < 92) return users_.remove(Object::make(resources::nodes(), "", name));
    const bool is_ready = dice_.percent(50);
    put_node(name, is_ready, !is_ready && dice_.percent(40));
  }

  Result<> observe(const Commit& commit) override {
    wake_others();
    const std::string_view kind = commit.latest().kind();
    if (commit.actor == Actor::program && (kind == "Node" || kind == "VolumeAttachment"))
      attachment_changed_.notify();
    if (commit.actor == Actor::program && phase_of(commit.latest()) == "Available")
      volume_offered_.notify();
    return model_.observe(commit);
  }
  Result<> check_rest() override { return model_.check_rest(); }
  std::function<void()> back_up() override {
    return [this] {
      model_.restored();
      wake_others();
    };
  }

 private:
  void wake_others() {
    may_have_steps_ = true;
    changed_.notify();
  }

  Task<> run_others() {
    const auto longest = dice_.one_of<Duration>({100ms, 2s, 20s});
    while (true) {
      while (!may_have_steps_) co_await changed_.wait();
      co_await sleep_for(dice_.up_to(longest));
      may_have_steps_ = take_one_step(users_);
    }
  }

  // By chance alone, a Pod would seldom move between a write and its watch event.
  Task<> move_pods_at_bad_moments() {
    for (auto moves = dice_.one_of({0, 3, 8}); moves > 0;) {
      co_await attachment_changed_.wait();
      if (dice_.percent(30)) continue;
      co_await sleep_for(dice_.up_to(5ms));
      --moves;
      const Objects pods = users_.store.all(resources::pods());
      for (const auto& [key, pod] : pods) move(pod);
      for (int steps = 0; steps < 4; ++steps) take_one_step(users_);
    }
  }

  // As the scheduler does, while the binder may be giving the volume to another claim.
  Task<> reserve_volumes_at_bad_moments() {
    for (auto times = dice_.one_of({0, 1, 3}); times > 0; --times) {
      co_await volume_offered_.wait();
      co_await sleep_for(dice_.up_to(20ms));
      const auto volume = users_.any(PersistentVolume::resource());
      if (!volume || volume->is_deleting() || (*volume)["spec"].contains("claimRef") ||
          !(*volume)["spec"].contains("accessModes")) {
        continue;
      }
      const Object claim = Object::make(PersistentVolumeClaim::resource(), "a", users_.fresh_text())
                               .with({"spec", "accessModes"}, (*volume)["spec"]["accessModes"])
                               .with({"spec", "resources", "requests", "storage"}, "1Gi");
      const Result<Object> made = users_.store.create(Actor::user, claim);
      if (!made) continue;
      users_.put(volume->with({"spec", "claimRef"}, reference_to(*made))
                     .with_annotation("pv.kubernetes.io/bound-by-controller", "yes"));
    }
  }

  static Value reference_to(const Object& claim) {
    return Value::map({{"name", claim.name()}, {"namespace", "a"}, {"uid", claim.uid()}});
  }
  std::string_view any_claim_name() { return dice_.one_of({"c1", "c2", "c3"}); }
  Value any_access_modes() {
    return Value::array({dice_.percent(80) ? "ReadWriteOnce" : "ReadWriteMany"});
  }
  void create(const Object& object) { static_cast<void>(users_.store.create(Actor::user, object)); }
  void remove_any(const Resource& resource) {
    if (const auto object = users_.any(resource)) users_.remove(*object);
  }

  void put_node(std::string_view name, bool is_ready, bool is_out_of_service) {
    Object node =
        Object::make(resources::nodes(), "", name)
            .with_annotation("volumes.kubernetes.io/controller-managed-attach-detach", "true");
    if (is_out_of_service) {
      node = node.with({"spec", "taints"},
                       Value::array({Value::map({{"key", "node.kubernetes.io/out-of-service"}})}));
    }
    users_.put(node);
    const Value ready = Value::map({{"status", is_ready ? "True" : "Unknown"}, {"type", "Ready"}});
    users_.put_status(users_.store.find(resources::nodes(), node.key())
                          ->with({"status", "conditions"}, Value::array({ready})));
  }

  void create_volume() {
    const std::string name = users_.fresh_text();
    Object volume = csi_volume(name)
                        .with({"spec", "accessModes"}, any_access_modes())
                        .with({"spec", "capacity", "storage"}, dice_.one_of({"1Gi", "2Gi", "3Gi"}));
    if (dice_.percent(25)) {
      volume =
          volume.without({"spec", "csi"})
              .with({"spec", "iscsi"}, Value::map({{"iqn", name}, {"targetPortal", "portal"}}));
    }
    if (dice_.percent(20)) {
      volume = volume.with({"spec", "claimRef"},
                           Value::map({{"name", any_claim_name()}, {"namespace", "a"}}));
    }
    create(volume);
  }

  void edit_volume() {
    const auto volume = users_.any(PersistentVolume::resource());
    if (!volume) return;
    const bool is_kept = phase_of(*volume) == "Released" && !volume->name().starts_with("pvc");
    is_kept ? users_.put(volume->without({"spec", "claimRef"})) : users_.remove(*volume);
  }

  void edit_attributes_class() {
    const Object attributes = Object::make(VolumeAttributesClass::resource(), "", "gold");
    create(attributes);
    if (dice_.percent(50)) {
      create(csi_volume(users_.fresh_text()).with({"spec", "volumeAttributesClassName"}, "gold"));
    }
    if (dice_.percent(60)) users_.remove(attributes);
  }

  Value any_claim_spec() {
    const Value spec =
        Value::map({{"accessModes", any_access_modes()}})
            .with({"resources", "requests", "storage"}, dice_.one_of({"1Gi", "1Gi", "2Gi"}));
    return dice_.percent(35) ? spec.with("storageClassName", "dynamic") : spec;
  }

  void create_claim() {
    Object claim = Object::make(PersistentVolumeClaim::resource(), "a", any_claim_name())
                       .with({"spec"}, any_claim_spec());
    const auto volume = users_.any(PersistentVolume::resource());
    if (volume && dice_.percent(15)) claim = claim.with({"spec", "volumeName"}, volume->name());
    const Result<Object> made = users_.store.create(
        Actor::user, with_finalizer(claim, "kubernetes.io/pvc-protection", true));
    if (!made || dice_.percent(70)) return;
    // As a provisioner does that sees the claim sooner than the program.
    create(csi_volume(users_.fresh_text())
               .with({"spec", "accessModes"}, claim["spec"]["accessModes"])
               .with({"spec", "claimRef"}, reference_to(*made)));
  }

  // It takes the place of any Pod of that name, perhaps on another Node.
  void create_pod() {
    Value volume = Value::map({{"name", "data"}});
    volume = dice_.percent(15)
                 ? volume.with({"ephemeral", "volumeClaimTemplate", "spec"}, any_claim_spec())
                 : volume.with({"persistentVolumeClaim", "claimName"}, any_claim_name());
    Object pod = Object::make(resources::pods(), "a", dice_.one_of({"p1", "p2", "p3"}))
                     .with({"spec", "volumes"}, Value::array({volume}))
                     .with({"spec", "nodeName"}, dice_.one_of({"n1", "n1", "n2", "n2", ""}));
    if (dice_.percent(20)) {
      const Value entry = dice_.percent(50)
                              ? Value::map({{"name", "gpu"}, {"resourceClaimTemplateName", "gpu"}})
                              : Value::map({{"name", "gpu"}, {"resourceClaimName", "shared"}});
      pod = pod.with({"spec", "resourceClaims"}, Value::array({entry}));
    }
    users_.remove(pod);
    create(pod);
  }

  // Its last write attaches a volume to n2, just before a Pod comes to need that on n1.
  void attach_as_an_earlier_leader() {
    const Objects volumes = users_.store.all(PersistentVolume::resource());
    for (const auto& [key, volume] : volumes) {
      const Object* claim = claim_of(users_.store, volume);
      if (claim == nullptr || !volume["spec"].contains("csi") ||
          attachment_of(users_.store, volume.name(), "n1") != nullptr) {
        continue;
      }
      const Value source = Value().with({"persistentVolumeClaim", "claimName"}, claim->name());
      const controller_manager::volumes::CsiVolume csi{"disks", volume.name()};
      create(Object::make(VolumeAttachment::resource(), "", csi.attachment_name("n2"))
                 .with({"spec"}, Value::map({{"attacher", "disks"}, {"nodeName", "n2"}}))
                 .with({"spec", "source", "persistentVolumeName"}, volume.name()));
      return create(Object::make(resources::pods(), "a", users_.fresh_text())
                        .with({"spec"}, Value::map({{"nodeName", "n1"},
                                                    {"volumes", Value::array({source})}})));
    }
  }

  void edit_pod() {
    const auto pod = users_.any(resources::pods());
    if (!pod) return;
    const std::size_t roll = dice_.below(10);
    if (roll < 2) return users_.put_status(pod->with({"status", "phase"}, "Succeeded"));
    if (roll < 5) return users_.remove(*pod);
    move(*pod);
  }

  // Schedules it, or replaces it with one on the other Node.
  void move(const Object& pod) {
    if (!node_of(pod).empty()) users_.remove(pod);
    users_.put(
        Object::make(resources::pods(), "a", pod.name())
            .with({"spec"}, pod["spec"].with("nodeName", node_of(pod) == "n1" ? "n2" : "n1")));
  }

  Users& users_;
  Dice& dice_;
  VolumesModel model_;
  bool may_have_steps_ = true;
  Signal changed_;
  Signal attachment_changed_;
  Signal volume_offered_;
  Scope others_;
};

}  // namespace
}  // namespace volumes

std::unique_ptr<Scenario> make_volumes(Users* users) {
  return std::make_unique<volumes::Volumes>(users);
}

}  // namespace keelson::simulation

#include "tests/simulation/volumes_cluster.h"

#include <algorithm>
#include <functional>

namespace keelson::simulation::volumes {
namespace {

using Steps = std::vector<std::function<void()>>;

constexpr std::string_view kAttacherFinalizer = "external-attacher/disks";

void add_kubelet_steps(Users& users, Steps& steps) {
  for (const auto& [key, node] : users.store.all(resources::nodes())) {
    if (!is_up(node)) continue;
    Names needed;
    for (const Object& volume : volumes_needed_on(users.store, node.name()))
      needed.insert(unique_name_of(volume));
    if (needed == used_by(node)) continue;
    const Object reported = node.with(
        {"status", "volumesInUse"}, Value::array(std::vector<Value>(needed.begin(), needed.end())));
    steps.emplace_back([&users, reported] { users.put_status(reported); });
  }
}

void add_attacher_steps(Users& users, Steps& steps) {
  for (const auto& [key, attachment] : users.store.all(VolumeAttachment::resource())) {
    const bool is_held = attachment.metadata().contains("finalizers");
    if (attachment.is_deleting() || !is_held) {
      steps.emplace_back([&users, next = with_finalizer(attachment, kAttacherFinalizer, !is_held)] {
        users.put(next);
      });
    } else if (!attachment["status"]["attached"].as_bool()) {
      steps.emplace_back([&users, next = attachment.with({"status", "attached"}, true)] {
        users.put_status(next);
      });
    }
  }
}

void add_provisioner_steps(Users& users, Steps& steps) {
  for (const auto& [key, claim] : users.store.all(PersistentVolumeClaim::resource())) {
    const std::string name = fmt::format("pvc-{}", claim.uid());
    if (!claim.annotation("volume.kubernetes.io/storage-provisioner") || claim.is_deleting() ||
        !volume_name_of(claim).empty() ||
        users.store.find(PersistentVolume::resource(), Key("", name)) != nullptr) {
      continue;
    }
    const Value reference =
        Value::map({{"name", claim.name()}, {"namespace", claim.ns()}, {"uid", claim.uid()}});
    const Object volume = csi_volume(name)
                              .with_annotation("pv.kubernetes.io/provisioned-by", "disks")
                              .with({"spec", "accessModes"}, claim["spec"]["accessModes"])
                              .with({"spec", "claimRef"}, reference)
                              .with({"spec", "persistentVolumeReclaimPolicy"}, "Delete");
    steps.emplace_back([&users, volume] { users.put(volume); });
  }
  for (const auto& [key, volume] : users.store.all(PersistentVolume::resource())) {
    if (phase_of(volume) == "Released" && !volume.is_deleting() &&
        volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete") {
      steps.emplace_back([&users, gone = volume] { users.remove(gone); });
    }
  }
}

// It allocates devices, and at times leaves it to the program to reserve them.
void add_scheduler_steps(Users& users, Steps& steps) {
  for (const auto& [key, pod] : users.store.all(resources::pods())) {
    const Object* claim = devices_of(users.store, pod);
    if (!is_running(pod) || claim == nullptr || claim->is_deleting() ||
        (*claim)["status"].contains("allocation")) {
      continue;
    }
    steps.emplace_back([&users, chosen = *claim, user = pod] {
      const Object any_version = chosen.without({"metadata", "resourceVersion"});
      users.put(with_finalizer(any_version, "resource.kubernetes.io/delete-protection", true));
      Object allocated = any_version.with({"status", "allocation", "devices"}, "gpu");
      const Value consumer =
          Value::map({{"name", user.name()}, {"resource", "pods"}, {"uid", user.uid()}});
      if (users.dice.percent(50))
        allocated = allocated.with({"status", "reservedFor"}, Value::array({consumer}));
      users.put_status(allocated);
    });
  }
}

}  // namespace

Object with_finalizer(const Object& object, std::string_view finalizer, bool is_wanted) {
  const auto present = object.metadata()["finalizers"].items();
  std::vector<Value> finalizers(present.begin(), present.end());
  std::erase(finalizers, Value(finalizer));
  if (is_wanted) finalizers.emplace_back(finalizer);
  return object.with({"metadata", "finalizers"}, Value::array(std::move(finalizers)));
}

std::string unique_name_of(const Object& volume) {
  if (volume["spec"].contains("csi"))
    return fmt::format("kubernetes.io/csi/disks^{}", volume.name());
  return fmt::format("kubernetes.io/iscsi/portal:{}:0", volume.name());
}

Names listed_by(const Object& node) {
  Names names;
  for (const Value& each : node["status"]["volumesAttached"].items())
    names.emplace(each["name"].as_string());
  return names;
}

Names used_by(const Object& node) {
  Names names;
  for (const Value& each : node["status"]["volumesInUse"].items()) names.emplace(each.as_string());
  return names;
}

const Object* claim_of(Store& store, const Object& volume) {
  const Value& reference = volume["spec"]["claimRef"];
  const Object* claim =
      store.find(PersistentVolumeClaim::resource(), Key("a", reference["name"].as_string()));
  return claim != nullptr && reference["uid"] == claim->uid() ? claim : nullptr;
}

const Object* attachment_of(Store& store, std::string_view volume, std::string_view node) {
  for (const auto& [key, attachment] : store.all(VolumeAttachment::resource())) {
    if (attachment["spec"]["source"]["persistentVolumeName"] == volume &&
        node_of(attachment) == node) {
      return &attachment;
    }
  }
  return nullptr;
}

std::vector<Object> claims_of(Store& store, const Object& pod) {
  std::vector<Object> claims;
  for (const Value& volume : pod["spec"]["volumes"].items()) {
    const bool is_own = volume.contains("ephemeral");
    const Key key("a", is_own
                           ? fmt::format("{}-{}", pod.name(), volume["name"].as_string())
                           : std::string(volume["persistentVolumeClaim"]["claimName"].as_string()));
    const Object* claim = store.find(PersistentVolumeClaim::resource(), key);
    if (claim != nullptr && (!is_own || claim->is_controlled_by(pod))) claims.push_back(*claim);
  }
  return claims;
}

const Object* devices_of(Store& store, const Object& pod) {
  const Value& name = pod["spec"]["resourceClaims"][0]["resourceClaimName"];
  const Value& generated = pod["status"]["resourceClaimStatuses"][0]["resourceClaimName"];
  return store.find(ResourceClaim::resource(),
                    Key("a", (name.is_null() ? generated : name).as_string()));
}

std::vector<Object> volumes_needed_on(Store& store, std::string_view node) {
  std::vector<Object> volumes;
  for (const auto& [key, pod] : store.all(resources::pods())) {
    if (node_of(pod) != node || !is_running(pod)) continue;
    for (const Object& claim : claims_of(store, pod)) {
      const Object* volume =
          store.find(PersistentVolume::resource(), Key("", volume_name_of(claim)));
      if (phase_of(claim) == "Bound" && volume != nullptr) volumes.push_back(*volume);
    }
  }
  return volumes;
}

Object csi_volume(std::string_view name) {
  return with_finalizer(Object::make(PersistentVolume::resource(), "", name),
                        "kubernetes.io/pv-protection", true)
      .with({"spec", "capacity", "storage"}, "2Gi")
      .with({"spec", "csi"}, Value::map({{"driver", "disks"}, {"volumeHandle", name}}));
}

bool take_one_step(Users& users) {
  Steps steps;
  add_kubelet_steps(users, steps);
  add_attacher_steps(users, steps);
  add_provisioner_steps(users, steps);
  add_scheduler_steps(users, steps);
  if (steps.empty()) return false;
  steps[users.dice.below(steps.size())]();
  return true;
}

}  // namespace keelson::simulation::volumes

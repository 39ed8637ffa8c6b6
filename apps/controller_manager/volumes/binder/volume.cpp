// The binder's work on a volume: its phase, its release and its reclaim policy.

#include "apps/controller_manager/volumes/binder/volume.h"

#include "keelson/base/text.h"

#include "apps/controller_manager/volumes/binder/annotations.h"
#include "apps/controller_manager/volumes/binder/controller.h"
#include "apps/controller_manager/volumes/binder/matching.h"
#include "apps/controller_manager/volumes/claims.h"

namespace keelson::controller_manager::volumes {
namespace {

// Each keeps a volume until its disk has been deleted: by a plugin, or by a provisioner.
constexpr std::string_view kInTreeFinalizer = "kubernetes.io/pv-controller";
constexpr std::string_view kExternalFinalizer =
    "external-provisioner.volume.kubernetes.io/finalizer";

std::string_view reclaim_policy_of(const Object& volume) {
  return PersistentVolume(volume).spec().persistent_volume_reclaim_policy("Retain");
}

// With the annotation and the finalizer of whoever is now to delete its disk.
Object assigned_to_deleter(const Object& volume) {
  const auto provisioner = volume.annotation(kProvisionedBy);
  Object annotated = with_migration(volume, provisioner);
  if (!provisioner || !is_in_tree(*provisioner)) return annotated;
  if (!migrated_driver(*provisioner).empty())
    return with_finalizer(annotated, kInTreeFinalizer, false);
  // The API server takes no new finalizer for what is being deleted.
  const bool is_held = reclaim_policy_of(volume) == "Delete" &&
                       (!volume.is_deleting() || has_finalizer(volume, kInTreeFinalizer));
  return with_finalizer(with_finalizer(annotated, kInTreeFinalizer, is_held), kExternalFinalizer,
                        false);
}

Plan release(const Object& volume) {
  Plan plan;
  if (!is_released(volume)) return set_volume_phase(plan, volume, "Released");
  const std::string_view policy = reclaim_policy_of(volume);
  if (const std::string obstacle = reclaim_obstacle(volume); !obstacle.empty()) {
    return set_volume_phase(plan, volume, "Failed", obstacle)
        .warn(volume, policy == "Recycle" ? "VolumeFailedRecycle" : "VolumeFailedDelete", obstacle);
  }
  return plan.waiting_for(policy == "Retain"
                              ? "someone to delete it, or to remove its spec.claimRef"
                              : "its provisioner to delete it");
}

// What a user has reserved stays reserved, for a later claim of that name.
Plan unbind(const Object& volume) {
  const Object freed = volume.annotation(kBoundByController)
                           ? volume.without({"spec", "claimRef"})
                                 .without({"metadata", "annotations", kBoundByController})
                           : volume.without({"spec", "claimRef", "uid"});
  Plan plan;
  return set_volume_phase(plan.replace(volume, freed), volume, "Available");
}

// A volume that the binder or the scheduler has picked may hold someone's data, so only one that
// came with its claimRef can be a provisioner's surplus.
bool is_surplus(const Object& volume) {
  return volume.annotation(kProvisionedBy) && reclaim_policy_of(volume) == "Delete" &&
         (!volume.annotation(kBoundByController) || is_released(volume));
}

}  // namespace

Plan& set_volume_phase(Plan& plan, const Object& volume, std::string_view phase,
                       std::string_view message) {
  if (PersistentVolume(volume).status().phase() == phase) return plan;
  const Value status = volume["status"].with("phase", phase);
  return plan.replace_status(
      volume, message.empty() ? status.without("message") : status.with("message", message));
}

bool is_released(const Object& volume) {
  const std::string_view phase = PersistentVolume(volume).status().phase();
  return phase == "Released" || phase == "Failed";
}

std::string reclaim_obstacle(const Object& volume) {
  const std::string_view policy = reclaim_policy_of(volume);
  if (policy == "Retain" || !volume.annotation(kMigratedTo).value_or("").empty()) return {};
  std::string plugin = plugin_name_of(volume["spec"]);
  if (policy == "Delete") {
    const std::string_view provisioner = volume.annotation(kProvisionedBy).value_or("");
    if (provisioner.empty() ? volume["spec"].contains("csi")
                            : !is_in_tree(provisioner) || !migrated_driver(provisioner).empty()) {
      return {};
    }
    if (!provisioner.empty()) plugin = provisioner;
  }
  return fmt::format(
      "keelson does not support the reclaim policy {} for the plugin {}: the data of volume {} "
      "stays until someone removes it",
      policy, plugin, quote(volume.name()));
}

Result<Plan> reconcile_volume(const Object& volume, View& view) {
  Plan plan;
  if (const Object assigned = assigned_to_deleter(volume); assigned != volume)
    return plan.replace(volume, assigned);
  const std::string_view uid = PersistentVolume(volume).spec().claim_ref().uid();
  if (uid.empty()) return set_volume_phase(plan, volume, "Available");

  const Key key = claim_key_of(volume);
  const auto claim = view.get(PersistentVolumeClaim::resource(), key);
  // A provisioner erases a Released volume, so the cache's word is not enough.
  if (!claim || !refers_to(volume, *claim))
    return release(volume).require_absent(PersistentVolumeClaim::resource(), key, uid);

  const std::string_view bound_to = PersistentVolumeClaim(*claim).spec().volume_name();
  if (bound_to == volume.name()) {
    if (is_released(volume)) plan.require_unchanged(*claim);
    return set_volume_phase(plan, volume, "Bound");
  }
  if (!bound_to.empty())
    return (is_surplus(volume) ? release(volume) : unbind(volume)).require_unchanged(*claim);
  if (has_same_volume_mode(volume, *claim))
    return plan.waiting_for(fmt::format("PersistentVolumeClaim {} to be bound", key.text()));
  return plan
      .warn(volume, "VolumeMismatch",
            fmt::format("Cannot bind PersistentVolume to requested PersistentVolumeClaim {} due to "
                        "incompatible volumeMode.",
                        quote(claim->name())))
      .warn(*claim, "VolumeMismatch",
            fmt::format("Cannot bind PersistentVolume {} to requested PersistentVolumeClaim due to "
                        "incompatible volumeMode.",
                        quote(volume.name())));
}

}  // namespace keelson::controller_manager::volumes

// The binder's work on a claim: finding it a volume, or asking for one.

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/types/storage_v1.h"

#include "apps/controller_manager/volumes/attachable.h"
#include "apps/controller_manager/volumes/binder/annotations.h"
#include "apps/controller_manager/volumes/binder/controller.h"
#include "apps/controller_manager/volumes/binder/matching.h"
#include "apps/controller_manager/volumes/binder/volume.h"
#include "apps/controller_manager/volumes/claims.h"
#include "apps/controller_manager/volumes/pods.h"
#include "apps/controller_manager/workloads/pod_state.h"

namespace keelson::controller_manager::volumes {
namespace {

using types::storage_v1::StorageClass;

Plan without_volume(const Object& claim, std::string_view phase) {
  return Plan().replace_status(claim, claim["status"]
                                          .with("phase", phase)
                                          .without("accessModes")
                                          .without("capacity")
                                          .without("currentVolumeAttributesClassName"));
}

// Once the claim is bound, its capacity and its attributes' class are the resizer's to report.
Value bound_status(const Object& claim, const Object& volume) {
  const auto spec = PersistentVolume(volume).spec();
  const auto before = PersistentVolumeClaim(claim).status();
  Value status = before.value().with("phase", "Bound");
  if (spec.access_modes().exists())
    status = status.with("accessModes", spec.access_modes().value());
  if (before.phase() == "Bound") return status;
  status = status.with("capacity", spec.capacity());
  // The file system of a restored volume may still have to grow.
  if (const auto earlier = Quantity::try_parse(volume.annotation(kPreResizeCapacity).value_or("")))
    status = status.with({"capacity", "storage"}, earlier->text());
  if (before.phase() == "Pending" && spec.has_volume_attributes_class_name())
    status = status.with("currentVolumeAttributesClassName", spec.volume_attributes_class_name());
  return status;
}

Object reserved_for(const Object& volume, const Object& claim) {
  if (refers_to(volume, claim) && claim_key_of(volume) == claim.key()) return volume;
  Object reserved =
      volume.with({"spec", "claimRef"}, Value::map({{"apiVersion", "v1"},
                                                    {"kind", "PersistentVolumeClaim"},
                                                    {"name", claim.name()},
                                                    {"namespace", claim.ns()},
                                                    {"resourceVersion", claim.resource_version()},
                                                    {"uid", claim.uid()}}));
  if (is_reserved_for(volume, claim)) return reserved;
  return reserved.with_annotation(kBoundByController, "yes");
}

Plan bind_to(const Object& claim, const Object& volume) {
  Plan plan;
  // A volume that is reserved for a claim that has gone would be released, and perhaps erased.
  if (!refers_to(volume, claim) || is_released(volume)) plan.require_unchanged(claim);
  set_volume_phase(plan.replace(volume, reserved_for(volume, claim)), volume, "Bound");
  // Without a write to the volume, nothing else shows that it is still this claim's.
  if (plan.writes().empty()) plan.require_unchanged(volume);

  Object bound =
      claim.annotation(kBindCompleted) ? claim : claim.with_annotation(kBindCompleted, "yes");
  if (PersistentVolumeClaim(claim).spec().volume_name() != volume.name()) {
    bound = bound.with({"spec", "volumeName"}, volume.name())
                .with_annotation(kBoundByController, "yes");
  }
  return plan.replace(claim, bound).replace_status(claim, bound_status(claim, volume));
}

// A warning is recorded before any live read, so this one waits until the phase has been written.
Plan lost(const Object& claim, std::string_view reason, std::string message) {
  if (PersistentVolumeClaim(claim).status().phase() != "Lost") return without_volume(claim, "Lost");
  return Plan().warn(claim, reason, std::move(message));
}

Plan keep_bound(const Object& claim, const View& view) {
  const std::string_view name = PersistentVolumeClaim(claim).spec().volume_name();
  if (name.empty()) {
    return lost(claim, "ClaimLost",
                "Bound claim has lost reference to PersistentVolume. Data on the volume is lost!");
  }
  const std::optional<Object> volume = volume_of(claim, view);
  if (!volume) {
    return lost(claim, "ClaimLost",
                "Bound claim has lost its PersistentVolume. Data on the volume is lost!")
        .require_absent(PersistentVolume::resource(), Key("", name));
  }
  if (PersistentVolume(*volume).spec().claim_ref().exists() && !refers_to(*volume, claim)) {
    return lost(claim, "ClaimMisbound",
                "Two claims are bound to the same volume, this one is bound incorrectly")
        .require_unchanged(*volume);
  }
  Plan plan = bind_to(claim, *volume);
  // Once it matters, the claim will be gone, and its owner would not hear of it.
  if (std::string obstacle = reclaim_obstacle(*volume); !obstacle.empty())
    plan.warn(claim, "UnsupportedVolumePlugin", std::move(obstacle));
  if (const std::string obstacle = mount_obstacle((*volume)["spec"], attachable(*volume));
      !obstacle.empty()) {
    plan.warn(claim, "UnsupportedVolumePlugin", fmt::format("volume {} {}", quote(name), obstacle));
  }
  return plan;
}

Plan bind_named_volume(const Object& claim, const View& view) {
  const std::string_view name = PersistentVolumeClaim(claim).spec().volume_name();
  const std::optional<Object> volume = volume_of(claim, view);
  Plan pending = without_volume(claim, "Pending");
  if (!volume) return pending.waiting_for(fmt::format("PersistentVolume {} to be created", name));
  if (is_reserved_for(*volume, claim)) return bind_to(claim, *volume);
  if (PersistentVolume(*volume).spec().claim_ref().exists() || is_owed_to_a_claim(*volume, view)) {
    return pending.warn(claim, "FailedBinding",
                        fmt::format("volume {} already bound to a different claim.", quote(name)));
  }
  const std::string why = mismatch(*volume, claim);
  if (why.empty()) return claim.is_deleting() ? pending : bind_to(claim, *volume);
  return pending.warn(claim, "VolumeMismatch",
                      fmt::format("Cannot bind to requested volume {}: {}", quote(name), why));
}

// Of several, the newest counts, and of those the first by name.
std::optional<Object> default_class(const View& view) {
  const auto created = [](const Object& each) {
    return StorageClass(each).metadata().creation_timestamp();
  };
  std::optional<Object> newest;
  for (const Object& each : view.list(StorageClass::resource())) {
    const bool is_default =
        each.annotation(kDefaultClass) == "true" || each.annotation(kBetaDefaultClass) == "true";
    if (is_default && (!newest || created(each) > created(*newest))) newest = each;
  }
  return newest;
}

Plan await_consumer(const Object& claim, const View& view) {
  std::vector<std::string> pods;
  for (const Object& pod : pods_with(claim, view)) {
    if (types::core_v1::Pod(pod).spec().node_name().empty() && !has_finished(pod) &&
        !pod.is_deleting()) {
      pods.emplace_back(pod.name());
    }
  }
  Plan plan = without_volume(claim, "Pending");
  if (pods.empty()) {
    return note_once(plan, view, claim, "WaitForFirstConsumer",
                     "waiting for first consumer to be created before binding")
        .waiting_for("the scheduler to place a Pod that uses it");
  }
  const std::string what =
      fmt::format("pod{} {} to be scheduled", pods.size() > 1 ? "s" : "", join(pods, ","));
  return note_once(plan, view, claim, "WaitForPodScheduled", "waiting for " + what)
      .waiting_for(what);
}

Plan ask_provisioner(const Object& claim, const std::optional<Object>& storage_class,
                     const View& view) {
  Plan plan;
  if (!storage_class) {
    return plan.warn(
        claim, "ProvisioningFailed",
        fmt::format("storageclass.storage.k8s.io {} not found", quote(class_name_of(claim))));
  }
  std::string_view provisioner = StorageClass(*storage_class).provisioner();
  if (const std::string_view driver = migrated_driver(provisioner); !driver.empty())
    provisioner = driver;
  if (is_in_tree(provisioner)) {
    return plan.warn(claim, "ProvisioningFailed",
                     fmt::format("keelson does not provision volumes with the plugin {}: create a "
                                 "PersistentVolume, or use a CSI driver or external provisioner",
                                 provisioner));
  }
  if (claim.annotation(kProvisioner) != provisioner) {
    const Object asking = claim.with_annotation(kProvisioner, provisioner)
                              .with_annotation(kBetaProvisioner, provisioner);
    plan.replace(claim, with_migration(asking, provisioner))
        .with_events(
            {.failure_reason = "ProvisioningFailed", .failure_prefix = "Error saving claim: "});
  }
  return note_once(
             plan, view, claim, "ExternalProvisioning",
             fmt::format("Waiting for a volume to be created either by the external "
                         "provisioner '{}' or manually by the system administrator. If volume "
                         "creation is delayed, please verify that the provisioner is running "
                         "and correctly registered.",
                         provisioner))
      .waiting_for(fmt::format("the provisioner {} to create a volume", provisioner));
}

// The scheduler then picks the volume, or the Node for which one is to be made.
bool delays_binding(const std::optional<Object>& storage_class) {
  return storage_class &&
         StorageClass(*storage_class).volume_binding_mode() == "WaitForFirstConsumer";
}

// What is done for a claim that no available volume fits.
Plan await_volume(const Object& claim, const std::optional<Object>& storage_class, const View& view,
                  bool may_provision) {
  if (!claim.annotation(kBetaClass) &&
      !PersistentVolumeClaim(claim).spec().has_storage_class_name()) {
    if (const auto chosen = default_class(view))
      return Plan().replace(claim, claim.with({"spec", "storageClassName"}, chosen->name()));
  }
  if (delays_binding(storage_class) && !claim.annotation(kSelectedNode))
    return await_consumer(claim, view);
  const std::string_view class_name = class_name_of(claim);
  if (!class_name.empty() && may_provision) return ask_provisioner(claim, storage_class, view);
  Plan plan = without_volume(claim, "Pending").waiting_for("a PersistentVolume that fits");
  if (!class_name.empty()) return plan;
  return note_once(plan, view, claim, "FailedBinding",
                   "no persistent volumes available for this claim and no storage class is set");
}

// Each new volume wakes all the claims that wait in its class, and only one of them can have it. So
// a claim that keeps searching in vain pauses for longer and longer, and no volume wakes it then.
// `waiting` is the plan for when no volume fits.
Plan search_volumes(const Object& claim, const View& view, Plan waiting, Duration longest_pause) {
  constexpr Duration kFirstPause = 50ms;
  const Value last = view.remembered()["search"];
  const Timestamp now = view.time();
  const Duration since = now - remembered_time(last["time"], now);
  const Duration pause(last["pause"].as_integer());
  const bool is_repeated =
      last["version"] == claim.resource_version() && since >= 0s && since < pause + longest_pause;
  const Value memory = waiting.memory().value_or(Value());
  if (is_repeated && since < pause && waiting.writes().empty())
    return waiting.remember(memory.with("search", last)).requeue_after(pause - since);

  const Result<std::optional<Object>> best = best_available_volume(claim, view);
  if (!best) return Plan().warn(claim, "InvalidSelector", best.error().message());
  if (*best) return bind_to(claim, **best);
  const Duration next = std::min(is_repeated ? 4 * pause : kFirstPause, longest_pause);
  return waiting.remember(
      memory.with("search", Value::map({{"pause", next.count()},
                                        {"time", now.time_since_epoch().count()},
                                        {"version", claim.resource_version()}})));
}

Plan find_volume(const Object& claim, const View& view, const VolumeSettings& settings) {
  if (const auto reserved = reserved_volume(claim, view)) return bind_to(claim, *reserved);
  // It would only take a volume in order to release it.
  if (claim.is_deleting()) return {};
  const std::string_view class_name = class_name_of(claim);
  const std::optional<Object> storage_class =
      class_name.empty() ? std::nullopt : view.get(StorageClass::resource(), "", class_name);
  Plan waiting = await_volume(claim, storage_class, view, settings.enable_dynamic_provisioning);
  if (delays_binding(storage_class)) return waiting;
  return search_volumes(claim, view, std::move(waiting), settings.binder_sync_period);
}

}  // namespace

Result<Plan> reconcile_claim(const Object& claim, View& view, const VolumeSettings& settings) {
  const auto provisioner =
      claim.annotation(kProvisioner).or_else([&] { return claim.annotation(kBetaProvisioner); });
  if (const Object annotated = with_migration(claim, provisioner); annotated != claim)
    return Plan().replace(claim, annotated);
  if (claim.annotation(kBindCompleted)) return keep_bound(claim, view);
  if (PersistentVolumeClaim(claim).spec().volume_name().empty())
    return find_volume(claim, view, settings);
  return bind_named_volume(claim, view);
}

}  // namespace keelson::controller_manager::volumes

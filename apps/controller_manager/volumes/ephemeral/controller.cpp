#include "apps/controller_manager/volumes/ephemeral/controller.h"

#include <algorithm>

#include "apps/controller_manager/volumes/claims.h"
#include "apps/controller_manager/volumes/pods.h"

namespace keelson::controller_manager::volumes {
namespace {

bool needs_ephemeral_claims(const Object& pod) {
  return std::ranges::any_of(types::core_v1::Pod(pod).spec().volumes(),
                             [](auto volume) { return volume.ephemeral().exists(); }) &&
         !pod.is_deleting();
}

}  // namespace

Result<Plan> reconcile_ephemeral_volumes(const Object& pod, View& view) {
  Plan plan;
  if (pod.is_deleting()) return plan;
  for (const auto volume : types::core_v1::Pod(pod).spec().volumes()) {
    if (!volume.ephemeral().exists()) continue;
    const std::string name = claim_name_of(pod, volume);
    const std::optional<Object> claim = view.get(PersistentVolumeClaim::resource(), pod.ns(), name);
    if (!claim) {
      plan.create(made_for(pod, PersistentVolumeClaim::resource(), name,
                           volume.ephemeral().volume_claim_template().value()))
          .with_events({.failure_reason = "FailedBinding",
                        .failure_prefix = fmt::format(
                            "ephemeral volume {}: create PVC {}: ", volume.name(), name)});
    } else if (!claim->is_controlled_by(pod)) {
      return plan.warn(
          pod, "FailedBinding",
          fmt::format("ephemeral volume {}: PVC {} was not created for pod {} (pod is not owner)",
                      volume.name(), claim->key().text(), pod.key().text()));
    }
  }
  return plan;
}

Controller ephemeral_volume_controller() {
  return {.name = "ephemeral-volume",
          .resource = resources::pods(),
          .reconcile = ObjectReconciler(reconcile_ephemeral_volumes),
          .wanted = needs_ephemeral_claims,
          .caches = {{.query = {.resource = resources::pods()},
                      .fields = {"spec.volumes[ephemeral!=].name"}},
                     {.query = {.resource = PersistentVolumeClaim::resource()},
                      .fields = {"metadata.ownerReferences"}}}};
}

}  // namespace keelson::controller_manager::volumes

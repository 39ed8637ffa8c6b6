#include "apps/controller_manager/volumes/expander/controller.h"

#include "apps/controller_manager/volumes/claims.h"
#include "apps/controller_manager/volumes/plugins.h"

namespace keelson::controller_manager::volumes {
namespace {

constexpr std::string_view kResizer = "volume.kubernetes.io/storage-resizer";

bool is_bound(const Object& claim) {
  return PersistentVolumeClaim(claim).status().phase() == "Bound";
}

bool asks_for_more(const Object& object) {
  const PersistentVolumeClaim claim(object);
  return storage_of(claim.spec().resources().requests()) > storage_of(claim.status().capacity());
}

}  // namespace

Result<Plan> reconcile_expansion(const Object& claim, View& view) {
  Plan plan;
  if (!is_bound(claim)) return plan;
  const std::optional<Object> volume = volume_of(claim, view);
  if (!volume || !refers_to(*volume, claim)) return plan;
  if (!asks_for_more(claim) && !volume->annotation(kPreResizeCapacity))
    return plan.remember(nullptr);
  const Plugin* plugin = plugin_of((*volume)["spec"]);
  if (plugin != nullptr && plugin->kind == Plugin::Kind::flex) {
    return plan.warn(
        claim, "VolumeResizeFailed",
        "keelson does not expand volumes of the plugin " + plugin_name_of((*volume)["spec"]));
  }
  plan.waiting_for("an external resizer, and then perhaps the kubelet, to expand its volume");
  if (plugin == nullptr || plugin->driver.empty()) {
    return note_once(plan, view, claim, "ExternalExpanding",
                     "waiting for an external controller to expand this PVC");
  }
  // The stock role may write only a claim's status, which takes annotations too.
  if (claim.annotation(kResizer) != plugin->driver) {
    plan.patch(claim, Value().with({"metadata", "annotations", kResizer}, plugin->driver),
               {.subresource = "status"});
  }
  return note_once(
      plan, view, claim, "ExternalExpanding",
      fmt::format("CSI migration enabled for {}; waiting for external resizer to expand the pvc",
                  plugin->name));
}

Controller expander_controller() {
  return {.name = "persistentvolume-expander",
          .resource = PersistentVolumeClaim::resource(),
          .reconcile = ObjectReconciler(reconcile_expansion),
          .wanted = is_bound,
          .caches = {{.query = {.resource = PersistentVolumeClaim::resource()},
                      .fields = {"metadata.annotations[volume.kubernetes.io/storage-resizer]",
                                 "spec.resources.requests", "spec.volumeName", "status.capacity",
                                 "status.phase"}},
                     {.query = {.resource = PersistentVolume::resource()},
                      .fields = source_fields().merged(
                          {fmt::format("metadata.annotations[{}]", kPreResizeCapacity)})}}};
}

}  // namespace keelson::controller_manager::volumes

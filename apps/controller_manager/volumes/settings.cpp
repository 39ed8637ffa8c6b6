#include "apps/controller_manager/volumes/settings.h"

namespace keelson::controller_manager {

std::vector<Flag> VolumeSettings::flags() {
  const std::string no_recycler = "No effect: keelson recycles no volume, and says so in an Event";
  return {
      {"enable-dynamic-provisioning", &enable_dynamic_provisioning,
       "Ask a StorageClass's provisioner for a volume when none fits a claim"},
      {"disable-attach-detach-reconcile-sync", &disable_reconcile_sync,
       "Believe a Node's list of attached volumes, even if a VolumeAttachment is lost"},
      {"attach-detach-reconcile-sync-period", &reconcile_sync_period,
       "Below 1s, as --disable-attach-detach-reconcile-sync. Otherwise keelson acts at once."},
      {"disable-force-detach-on-timeout", &disable_force_detach,
       "Detach a volume that is in use only from a Node that is tainted out-of-service"},
      {"force-detach-timeout", &force_detach_timeout,
       "How long a Node that is not ready may keep a volume that no Pod there needs"},
      {"pvclaimbinder-sync-period", &binder_sync_period,
       "The longest that a waiting claim may overlook a new volume, while many are being created"},
      {"enable-hostpath-provisioner", &enable_host_path_provisioner,
       "No effect: a claim for kubernetes.io/host-path gets an Event, and no volume"},
      {"flex-volume-plugin-dir", &flex_plugin_folder,
       "No effect: keelson runs no FlexVolume driver, and says so in an Event"},
      {"pv-recycler-increment-timeout-nfs", &recycler_timeouts[0], no_recycler},
      {"pv-recycler-minimum-timeout-hostpath", &recycler_timeouts[1], no_recycler},
      {"pv-recycler-minimum-timeout-nfs", &recycler_timeouts[2], no_recycler},
      {"pv-recycler-timeout-increment-hostpath", &recycler_timeouts[3], no_recycler},
      {"pv-recycler-pod-template-filepath-hostpath", &recycler_templates[0], no_recycler},
      {"pv-recycler-pod-template-filepath-nfs", &recycler_templates[1], no_recycler}};
}

Result<> VolumeSettings::complete() {
  if (force_detach_timeout < 1s) {
    return fail("--force-detach-timeout must be at least 1s, not {}",
                format_duration(force_detach_timeout));
  }
  if (reconcile_sync_period < 1s) disable_reconcile_sync = true;
  return {};
}

}  // namespace keelson::controller_manager

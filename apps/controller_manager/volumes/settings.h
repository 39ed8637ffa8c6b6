#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "keelson/command/command.h"

namespace keelson::controller_manager {

// What the flags say to the controllers for volumes and devices. A plain value.
struct VolumeSettings {
  // Bound to these fields.
  std::vector<Flag> flags();
  // Works out what follows from the flags. It fails, naming the flag, on a wrong value.
  Result<> complete();

  bool enable_dynamic_provisioning = true;
  // The longest pause between a waiting claim's searches for a volume.
  Duration binder_sync_period = 15s;
  // Otherwise a volume that a Node lists is taken to be attached, whatever its VolumeAttachment
  // says.
  bool disable_reconcile_sync = false;
  Duration reconcile_sync_period = 1min;
  bool disable_force_detach = false;
  Duration force_detach_timeout = 6min;

  // These are accepted, and change nothing.
  bool enable_host_path_provisioner = false;
  std::string flex_plugin_folder = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec/";
  std::array<std::int64_t, 4> recycler_timeouts = {30, 60, 300, 30};
  std::array<std::string, 2> recycler_templates;
};

}  // namespace keelson::controller_manager

#pragma once

#include <optional>
#include <string>

#include "keelson/base/result.h"
#include "keelson/types/core_v1.h"

namespace keelson::controller_manager::volumes {

// A volume that a kubelet mounts only once its Node's status lists it. A plain value.
struct AttachableVolume {
  // As in a Node's `volumesAttached`, such as "kubernetes.io/csi/DRIVER^HANDLE".
  std::string unique_name;
  // What Events call it.
  std::string name;
  // The `spec.source` of its VolumeAttachments. It is null for a volume that needs none.
  Value source;
  // It may be on only one Node at a time.
  bool is_exclusive = false;
};

// These give nothing for a volume that needs no attaching, and fail on one that is malformed. They
// do not know of CSI drivers that say that they need none.
Result<std::optional<AttachableVolume>> attachable(const Object& persistent_volume);
Result<std::optional<AttachableVolume>> attachable(types::core_v1::Volume volume,
                                                   std::string_view ns);

// The parts of a CSI volume's unique name. They last as long as that does.
struct CsiVolume {
  // Nothing for a volume of another plugin.
  static std::optional<CsiVolume> of(std::string_view unique_name);

  // The name by which the kubelet, too, finds its VolumeAttachment.
  std::string attachment_name(std::string_view node) const;

  std::string_view driver;
  std::string_view handle;
};

std::string csi_unique_name(types::core_v1::CSIPersistentVolumeSource source);
// Whether the unique name is that of a plugin whose volumes keelson attaches.
bool is_attached_by_keelson(std::string_view unique_name);

// Why Pods may not start with a volume that is a PersistentVolume's spec or a Pod's own.
// `attached` is what attachable() gives for it. Empty when nothing is known to stand in the way.
std::string mount_obstacle(const Value& source,
                           const Result<std::optional<AttachableVolume>>& attached);

}  // namespace keelson::controller_manager::volumes

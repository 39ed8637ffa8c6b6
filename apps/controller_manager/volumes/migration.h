#pragma once

#include <string>

#include "keelson/types/core_v1.h"

#include "apps/controller_manager/volumes/plugins.h"

// What a volume of a migrated plugin is to its CSI driver. The kubelet works out the same handle by
// itself, so any other would leave it waiting.
namespace keelson::controller_manager::volumes {

// For a PersistentVolume. It fails on one that the driver cannot serve.
Result<std::string> migrated_handle(const Plugin& plugin, const Object& volume);

struct InlineVolume {
  // What Events call it.
  std::string name;
  // A PersistentVolume's spec, for the `inlineVolumeSpec` of a VolumeAttachment.
  Value spec;
};

// For a volume that is written in a Pod of the namespace `ns`.
Result<InlineVolume> migrated_inline(const Plugin& plugin, types::core_v1::Volume volume,
                                     std::string_view ns);

}  // namespace keelson::controller_manager::volumes

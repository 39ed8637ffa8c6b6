#pragma once

#include <vector>

#include "keelson/controller/controller.h"

#include "apps/controller_manager/volumes/settings.h"

namespace keelson::controller_manager::volumes {

// Attaches one volume to the Nodes whose Pods need it, and detaches it from the others. The key's
// name is the volume's unique name, so that all the decisions about one disk are made in turn.
//
//   attaching:  create the VolumeAttachment -> the driver attaches -> list it in the Node's status
//   detaching:  the kubelet unmounts -> unlist it -> delete the VolumeAttachment
//
// A kubelet adds a volume to `volumesInUse` and only then looks for it in `volumesAttached`. The
// unlisting is guarded by the Node's version, so either it fails or the kubelet does not mount.
Result<Plan> reconcile_attachments(const Key& key, View& view, const VolumeSettings& settings);

// That one, and one that warns of Pods' own volumes that cannot be attached.
std::vector<Controller> attach_detach_controllers(const VolumeSettings& settings);

}  // namespace keelson::controller_manager::volumes

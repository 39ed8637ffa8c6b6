#pragma once

#include <optional>

#include "keelson/controller/controller.h"

// Pods that still have the tracking finalizer although no Job will count them. They could never be
// deleted.
namespace keelson::controller_manager {

// Finds tracked Pods by the name of their Job, which may be gone.
Index tracked_pod_index();
// Names the key of a tracked Pod's Job.
Trigger tracked_pod_trigger();

// Whether spec.managedBy gives the Job and its Pods to another controller.
bool is_managed_elsewhere(const Object& job);

// Removes the finalizer from the leftover Pods of this key. `job` is the Job that has the key now.
Plan release_leftover_pods(const Key& key, const std::optional<Object>& job, const View& view);

}  // namespace keelson::controller_manager

#pragma once

#include <cstdint>
#include <vector>

#include "keelson/controller/controller.h"

// Pod garbage collection deletes the Pods that no kubelet will, and finished Pods when there are
// too many. A Pod that has not finished is marked as Failed in one run and deleted in the next.
namespace keelson::controller_manager {

// For the name of a Node: all its Pods once it has been missing for 40 s, or its terminating Pods
// if it is out of service. For the empty name: the terminating Pods that have no Node.
Result<Plan> reconcile_stranded_pods(const Key& node, View& view);

// The finished Pods beyond `threshold`: evicted ones first, and then the oldest.
Result<Plan> reconcile_finished_pods(const Key& key, View& view, std::int64_t threshold);

// A threshold of zero or less keeps every finished Pod. They need no right beyond the stock role
// system:controller:pod-garbage-collector.
std::vector<Controller> pod_gc_controllers(std::int64_t threshold);

}  // namespace keelson::controller_manager

#pragma once

#include "keelson/controller/controller.h"

namespace keelson::controller_manager {

// Keeps as many Pods as the ReplicaSet asks for, and reports them in its status.
Result<Plan> reconcile_replica_set(const Object& set, View& view);

// The same for a ReplicationController, which differs only in the form of its selector. `selector`
// is in a ReplicaSet's form.
Result<Plan> reconcile_replicas(const Object& set, const Resource& resource, const Value& selector,
                                const View& view);
// What that reads.
std::vector<CacheOptions> replicas_caches(const Resource& resource);

// It needs no right beyond the stock role system:controller:replicaset-controller.
Controller replica_set_controller();

}  // namespace keelson::controller_manager

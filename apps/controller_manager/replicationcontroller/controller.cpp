#include "apps/controller_manager/replicationcontroller/controller.h"

#include "keelson/types/core_v1.h"

#include "apps/controller_manager/replicaset/controller.h"

namespace keelson::controller_manager {

using types::core_v1::ReplicationController;

Result<Plan> reconcile_replication_controller(const Object& set, View& view) {
  const Value selector =
      Value::map({{"matchLabels", ReplicationController(set).spec().selector()}});
  return reconcile_replicas(set, ReplicationController::resource(), selector, view);
}

Controller replication_controller() {
  return {.name = "replicationcontroller",
          .resource = ReplicationController::resource(),
          .reconcile = ObjectReconciler(reconcile_replication_controller),
          .caches = replicas_caches(ReplicationController::resource())};
}

}  // namespace keelson::controller_manager

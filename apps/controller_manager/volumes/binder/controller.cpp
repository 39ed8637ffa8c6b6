#include "apps/controller_manager/volumes/binder/controller.h"

#include "keelson/types/storage_v1.h"

#include "apps/controller_manager/volumes/binder/annotations.h"
#include "apps/controller_manager/volumes/binder/matching.h"
#include "apps/controller_manager/volumes/claims.h"
#include "apps/controller_manager/volumes/pods.h"

namespace keelson::controller_manager::volumes {
namespace {

FieldMask with_annotations(FieldMask fields, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names)
    fields = fields.merged({fmt::format("metadata.annotations[{}]", name)});
  return fields;
}

CacheOptions binder_volume_cache() {
  const FieldMask fields{"metadata.labels",       "spec.capacity",
                         "spec.storageClassName", "spec.persistentVolumeReclaimPolicy",
                         "spec.volumeMode",       "spec.volumeAttributesClassName",
                         "status.phase",          "status.message"};
  return {.query = {.resource = PersistentVolume::resource()},
          .indexes = volume_matching_indexes(),
          .fields = with_annotations(
              fields.merged(source_fields()),
              {kBetaClass, kBoundByController, kMigratedTo, kPreResizeCapacity, kProvisionedBy})};
}

CacheOptions binder_claim_cache() {
  const FieldMask fields{"metadata.ownerReferences",
                         "spec.accessModes",
                         "spec.resources.requests",
                         "spec.selector",
                         "spec.storageClassName",
                         "spec.volumeAttributesClassName",
                         "spec.volumeMode",
                         "spec.volumeName",
                         "status.accessModes",
                         "status.capacity",
                         "status.currentVolumeAttributesClassName",
                         "status.phase"};
  return {.query = {.resource = PersistentVolumeClaim::resource()},
          .indexes = {bound_claim_index()},
          .fields = with_annotations(
              fields, {kBetaClass, kBetaProvisioner, kBindCompleted, kBoundByController,
                       kMigratedTo, kProvisioner, kSelectedNode})};
}

CacheOptions storage_class_cache() {
  return {
      .query = {.resource = types::storage_v1::StorageClass::resource()},
      .fields = with_annotations({"metadata.creationTimestamp", "provisioner", "volumeBindingMode"},
                                 {kBetaDefaultClass, kDefaultClass})};
}

}  // namespace

std::vector<Controller> binder_controllers(const VolumeSettings& settings) {
  return {{.name = "persistentvolume-binder",
           .resource = PersistentVolumeClaim::resource(),
           .reconcile = ObjectReconciler(reconcile_claim, settings),
           .concurrency = 4,
           .caches = {binder_claim_cache(), binder_volume_cache(), storage_class_cache(),
                      claim_user_cache()}},
          {.name = "persistentvolume-binder-volumes",
           .resource = PersistentVolume::resource(),
           .reconcile = ObjectReconciler(reconcile_volume),
           .concurrency = 4,
           .caches = {binder_claim_cache(), binder_volume_cache()},
           .workqueue_name = "volumes"}};
}

}  // namespace keelson::controller_manager::volumes

#pragma once

#include <string_view>

#include "keelson/api/object.h"

#include "apps/controller_manager/volumes/plugins.h"

namespace keelson::controller_manager::volumes {

inline constexpr std::string_view kBindCompleted = "pv.kubernetes.io/bind-completed";
// The binder or the scheduler made this half of the binding, and not a user.
inline constexpr std::string_view kBoundByController = "pv.kubernetes.io/bound-by-controller";
inline constexpr std::string_view kProvisionedBy = "pv.kubernetes.io/provisioned-by";
inline constexpr std::string_view kMigratedTo = "pv.kubernetes.io/migrated-to";
inline constexpr std::string_view kProvisioner = "volume.kubernetes.io/storage-provisioner";
inline constexpr std::string_view kBetaProvisioner =
    "volume.beta.kubernetes.io/storage-provisioner";
inline constexpr std::string_view kSelectedNode = "volume.kubernetes.io/selected-node";
inline constexpr std::string_view kBetaClass = "volume.beta.kubernetes.io/storage-class";
inline constexpr std::string_view kDefaultClass = "storageclass.kubernetes.io/is-default-class";
inline constexpr std::string_view kBetaDefaultClass =
    "storageclass.beta.kubernetes.io/is-default-class";

// With the annotation by which a CSI driver knows that it stands in for this provisioner, and
// without it if none does.
inline Object with_migration(const Object& object, std::optional<std::string_view> provisioner) {
  if (!provisioner) return object;
  const std::string_view driver = migrated_driver(*provisioner);
  if (object.annotation(kMigratedTo).value_or("") == driver) return object;
  return driver.empty() ? object.without({"metadata", "annotations", kMigratedTo})
                        : object.with_annotation(kMigratedTo, driver);
}

}  // namespace keelson::controller_manager::volumes

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "keelson/cache/field_mask.h"

// Kubernetes' built-in volume plugins, and what keelson does for each.
namespace keelson::controller_manager::volumes {

struct Plugin {
  enum class Kind : std::uint8_t {
    // It is a CSI driver, or has been migrated to one.
    csi,
    // The kubelet connects to it, once its Node's status lists it.
    listed,
    // The kubelet mounts it with no help.
    mounted,
    // A program on the control plane's disk may have to attach it.
    flex,
    // Kubernetes no longer has it.
    removed,
  };

  // Its field in a PersistentVolume's spec, and in a Pod's volume.
  std::string_view field;
  std::string_view name;
  Kind kind;
  // The CSI driver to which it has been migrated, if any.
  std::string_view driver = {};
};

std::span<const Plugin> all_plugins();
// `source` is a PersistentVolume's spec or a Pod's volume. Gives nullptr for an unknown plugin.
const Plugin* plugin_of(const Value& source);
// The CSI driver that stands in for the plugin of this name, or nothing.
std::string_view migrated_driver(std::string_view plugin_name);
// The name of the plugin, or of the FlexVolume driver, for a message.
std::string plugin_name_of(const Value& source);
// Whether a provisioner's name is that of a plugin, and not of a program in the cluster.
inline bool is_in_tree(std::string_view name) { return name.starts_with("kubernetes.io/"); }

// What tells a PersistentVolume's plugin, and which disk it is.
FieldMask source_fields();

}  // namespace keelson::controller_manager::volumes

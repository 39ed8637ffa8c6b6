#include "apps/controller_manager/volumes/plugins.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"

namespace keelson::controller_manager::volumes {
namespace {

constexpr auto kPlugins = std::to_array<Plugin>({
    {"csi", "kubernetes.io/csi", Plugin::Kind::csi},
    {"awsElasticBlockStore", "kubernetes.io/aws-ebs", Plugin::Kind::csi, "ebs.csi.aws.com"},
    {"azureDisk", "kubernetes.io/azure-disk", Plugin::Kind::csi, "disk.csi.azure.com"},
    {"azureFile", "kubernetes.io/azure-file", Plugin::Kind::csi, "file.csi.azure.com"},
    {"cinder", "kubernetes.io/cinder", Plugin::Kind::csi, "cinder.csi.openstack.org"},
    {"gcePersistentDisk", "kubernetes.io/gce-pd", Plugin::Kind::csi, "pd.csi.storage.gke.io"},
    {"portworxVolume", "kubernetes.io/portworx-volume", Plugin::Kind::csi, "pxd.portworx.com"},
    {"vsphereVolume", "kubernetes.io/vsphere-volume", Plugin::Kind::csi, "csi.vsphere.vmware.com"},
    {"fc", "kubernetes.io/fc", Plugin::Kind::listed},
    {"iscsi", "kubernetes.io/iscsi", Plugin::Kind::listed},
    {"hostPath", "kubernetes.io/host-path", Plugin::Kind::mounted},
    {"local", "kubernetes.io/local-volume", Plugin::Kind::mounted},
    {"nfs", "kubernetes.io/nfs", Plugin::Kind::mounted},
    {"flexVolume", "kubernetes.io/flexvolume", Plugin::Kind::flex},
    {"cephfs", "kubernetes.io/cephfs", Plugin::Kind::removed},
    {"flocker", "kubernetes.io/flocker", Plugin::Kind::removed},
    {"glusterfs", "kubernetes.io/glusterfs", Plugin::Kind::removed},
    {"photonPersistentDisk", "kubernetes.io/photon-pd", Plugin::Kind::removed},
    {"quobyte", "kubernetes.io/quobyte", Plugin::Kind::removed},
    {"rbd", "kubernetes.io/rbd", Plugin::Kind::removed},
    {"scaleIO", "kubernetes.io/scaleio", Plugin::Kind::removed},
    {"storageos", "kubernetes.io/storageos", Plugin::Kind::removed},
});

}  // namespace

std::span<const Plugin> all_plugins() { return kPlugins; }

const Plugin* plugin_of(const Value& source) {
  for (const Plugin& plugin : kPlugins) {
    if (source.contains(plugin.field)) return &plugin;
  }
  return nullptr;
}

std::string_view migrated_driver(std::string_view plugin_name) {
  const auto* found = std::ranges::find(kPlugins, plugin_name, &Plugin::name);
  return found != kPlugins.end() ? found->driver : "";
}

std::string plugin_name_of(const Value& source) {
  const Plugin* plugin = plugin_of(source);
  if (plugin == nullptr) return "(unknown)";
  if (plugin->kind != Plugin::Kind::flex) return std::string(plugin->name);
  return fmt::format("{} with the driver {}", plugin->name,
                     quote(source[plugin->field]["driver"].as_string()));
}

FieldMask source_fields() {
  // A CSI volume's attributes may be large, and are only for its driver.
  FieldMask fields{"spec.accessModes",
                   "spec.claimRef",
                   "spec.csi.driver",
                   "spec.csi.volumeHandle",
                   "metadata.annotations[kubernetes.io/azure-file-resource-group]",
                   "metadata.labels[failure-domain.beta.kubernetes.io/zone]",
                   "metadata.labels[topology.kubernetes.io/zone]"};
  for (const Plugin& plugin : kPlugins) {
    if (plugin.field != "csi") fields = fields.merged({fmt::format("spec.{}", plugin.field)});
  }
  return fields;
}

}  // namespace keelson::controller_manager::volumes

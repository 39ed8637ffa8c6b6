#include "apps/controller_manager/volumes/migration.h"

#include "keelson/base/text.h"

namespace keelson::controller_manager::volumes {
namespace {

// What a handle depends on beside the plugin's own fields.
struct HandleContext {
  std::string_view volume_name;
  std::string_view ns;
  std::string_view zones;
  std::string_view resource_group;
};

// It is either the disk's own name, or "aws://ZONE/NAME".
Result<std::string> ebs_handle(std::string_view id) {
  constexpr std::string_view kScheme = "aws://";
  if (!id.starts_with(kScheme)) return std::string(id);
  std::vector<std::string_view> parts = split(id.substr(kScheme.size()), '/');
  parts.erase(parts.begin());
  std::erase(parts, "");
  if (parts.size() != 1 || !parts[0].starts_with("vol-"))
    return fail("{} is not the ID of an EBS volume", quote(id));
  return std::string(parts[0]);
}

// A regional disk has several zones, as in "europe-west1-b__europe-west1-c".
Result<std::string> gce_handle(std::string_view disk, std::string_view zones) {
  if (!zones.contains("__")) {
    return fmt::format("projects/UNSPECIFIED/zones/{}/disks/{}",
                       zones.empty() ? "UNSPECIFIED" : zones, disk);
  }
  std::string_view region;
  for (const std::string_view zone : split(zones, '_')) {
    if (zone.empty()) continue;
    const std::string_view own = zone.substr(0, zone.rfind('-'));
    if (split(zone, '-').size() != 3 || (!region.empty() && own != region))
      return fail("the zones {} are not those of one region", quote(zones));
    region = own;
  }
  return fmt::format("projects/UNSPECIFIED/regions/{}/disks/{}", region, disk);
}

// The Secret is named either after the account or "azure-storage-account-ACCOUNT-secret".
std::string_view azure_account(std::string_view secret) {
  constexpr std::string_view kPrefix = "azure-storage-account-";
  const std::size_t prefix = secret.find(kPrefix);
  if (prefix == std::string_view::npos) return secret;
  const std::string_view rest = secret.substr(prefix + kPrefix.size());
  const std::size_t suffix = rest.rfind("-secret");
  return suffix == std::string_view::npos || suffix == 0 ? secret : rest.substr(0, suffix);
}

Result<std::string> handle_of(const Plugin& plugin, const Value& source,
                              const HandleContext& context) {
  const auto text = [&](std::string_view field) { return source[field].as_string(); };
  if (plugin.field == "awsElasticBlockStore") return ebs_handle(text("volumeID"));
  if (plugin.field == "gcePersistentDisk") return gce_handle(text("pdName"), context.zones);
  if (plugin.field == "vsphereVolume") return std::string(text("volumePath"));
  if (plugin.field == "azureDisk") {
    if (source["kind"].is_string() && !equal_ignoring_case(text("kind"), "Managed"))
      return fail("{} serves only disks of the kind Managed", plugin.driver);
    return std::string(text("diskURI"));
  }
  if (plugin.field != "azureFile") return std::string(text("volumeID"));
  const std::string_view ns =
      source["secretNamespace"].is_string() ? text("secretNamespace") : context.ns;
  if (ns.empty()) return fail("it names no namespace for its Secret");
  return fmt::format("{}#{}#{}#{}#{}", context.resource_group, azure_account(text("secretName")),
                     text("shareName"), context.volume_name, ns);
}

Value inline_attributes(const Plugin& plugin, const Value& source) {
  const std::int64_t partition = source["partition"].as_integer();
  if (plugin.field == "awsElasticBlockStore")
    return Value::map({{"partition", std::to_string(partition)}});
  if (plugin.field == "gcePersistentDisk")
    return Value::map({{"partition", partition != 0 ? std::to_string(partition) : ""}});
  if (plugin.field == "azureFile") return Value::map({{"sharename", source["shareName"]}});
  if (plugin.field == "vsphereVolume" && !source["storagePolicyName"].as_string().empty())
    return Value::map({{"storagepolicyname", source["storagePolicyName"]}});
  if (plugin.field != "azureDisk") return {};
  Value attributes = Value::map({{"kind", "Managed"}});
  if (!source["cachingMode"].as_string().empty())
    attributes = attributes.with("cachingmode", source["cachingMode"]);
  return source["fsType"].is_string() ? attributes.with("fstype", source["fsType"]) : attributes;
}

}  // namespace

Result<std::string> migrated_handle(const Plugin& plugin, const Object& volume) {
  std::string_view zones = volume.label("failure-domain.beta.kubernetes.io/zone").value_or("");
  if (zones.empty()) zones = volume.label("topology.kubernetes.io/zone").value_or("");
  return handle_of(plugin, volume["spec"][plugin.field],
                   {.volume_name = volume.name(),
                    .ns = types::core_v1::PersistentVolume(volume).spec().claim_ref().ns(),
                    .zones = zones,
                    .resource_group =
                        volume.annotation("kubernetes.io/azure-file-resource-group").value_or("")});
}

Result<InlineVolume> migrated_inline(const Plugin& plugin, types::core_v1::Volume volume,
                                     std::string_view ns) {
  const Value& source = volume.value()[plugin.field];
  KEELSON_TRY(const std::string handle,
              handle_of(plugin, source, {.volume_name = volume.name(), .ns = ns}));
  const bool is_gce = volume.gce_persistent_disk().exists();
  const bool is_portworx = volume.portworx_volume().exists();
  const bool is_share = volume.azure_file().exists();
  const bool is_read_only = source["readOnly"].as_bool();

  Value csi = Value::map({{"driver", plugin.driver}, {"volumeHandle", handle}});
  if (is_read_only && !is_portworx) csi = csi.with("readOnly", true);
  if (!source["fsType"].as_string().empty()) csi = csi.with("fsType", source["fsType"]);
  if (Value attributes = inline_attributes(plugin, source); !attributes.is_null())
    csi = csi.with("volumeAttributes", std::move(attributes));
  if (is_share) {
    csi = csi.with("nodeStageSecretRef",
                   Value::map({{"name", source["secretName"]}, {"namespace", ns}}));
  }
  std::string_view mode = is_share ? "ReadWriteMany" : "ReadWriteOnce";
  if (is_read_only && (is_gce || is_portworx)) mode = "ReadOnlyMany";

  std::string name =
      fmt::format("{}-{}", plugin.driver, is_gce ? volume.gce_persistent_disk().pd_name() : handle);
  if (is_share || volume.azure_disk().exists()) name = handle;
  return InlineVolume{std::move(name), Value::map({{"accessModes", Value::array({mode})},
                                                   {"csi", csi},
                                                   {"volumeMode", "Filesystem"}})};
}

}  // namespace keelson::controller_manager::volumes

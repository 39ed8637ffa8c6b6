#include "apps/controller_manager/volumes/attachable.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "keelson/base/text.h"

#include "apps/controller_manager/volumes/migration.h"
#include "apps/controller_manager/volumes/plugins.h"

namespace keelson::controller_manager::volumes {
namespace {

constexpr std::string_view kCsiPrefix = "kubernetes.io/csi/";

std::string unique_name_for(std::string_view driver, std::string_view handle) {
  return fmt::format("{}{}^{}", kCsiPrefix, driver, handle);
}

// As Go prints a list, which is how the kubelet names a Fibre Channel volume.
std::string bracketed(const Value& list) {
  std::vector<std::string> words;
  for (const Value& item : list.items()) words.emplace_back(item.as_string());
  return fmt::format("[{}]", join(words, " "));
}

std::string listed_unique_name(const Plugin& plugin, const Value& source) {
  const std::int64_t lun = source["lun"].as_integer();
  if (plugin.field == "iscsi") {
    return fmt::format("{}/{}:{}:{}", plugin.name, source["targetPortal"].as_string(),
                       source["iqn"].as_string(), lun);
  }
  if (source["targetWWNs"].size() == 0)
    return fmt::format("{}/{}", plugin.name, bracketed(source["wwids"]));
  return fmt::format("{}/{}:{}", plugin.name, bracketed(source["targetWWNs"]), lun);
}

bool is_for_one_node(const Plugin& plugin, const Value& modes) {
  const auto has = [&](const char* mode) { return std::ranges::count(modes.items(), mode) > 0; };
  // Google's disks can be shared only for reading, whatever else the volume says.
  if (plugin.field == "gcePersistentDisk")
    return !has("ReadOnlyMany") || has("ReadWriteOnce") || has("ReadWriteMany");
  return modes.size() > 0 && !has("ReadWriteMany") && !has("ReadOnlyMany");
}

bool needs_attaching(const Plugin* plugin) {
  return plugin != nullptr &&
         (plugin->kind == Plugin::Kind::csi || plugin->kind == Plugin::Kind::listed);
}

}  // namespace

Result<std::optional<AttachableVolume>> attachable(const Object& persistent_volume) {
  const auto spec = types::core_v1::PersistentVolume(persistent_volume).spec();
  const Plugin* plugin = plugin_of(spec.value());
  if (!needs_attaching(plugin)) return std::nullopt;
  AttachableVolume volume{.name = std::string(persistent_volume.name()),
                          .is_exclusive = is_for_one_node(*plugin, spec.access_modes().value())};
  if (plugin->kind == Plugin::Kind::listed) {
    volume.unique_name = listed_unique_name(*plugin, spec.value()[plugin->field]);
    return volume;
  }
  volume.source = Value::map({{"persistentVolumeName", persistent_volume.name()}});
  if (plugin->driver.empty()) {
    volume.unique_name = csi_unique_name(spec.csi());
  } else {
    KEELSON_TRY(const std::string handle, migrated_handle(*plugin, persistent_volume));
    volume.unique_name = unique_name_for(plugin->driver, handle);
  }
  return volume;
}

Result<std::optional<AttachableVolume>> attachable(types::core_v1::Volume volume,
                                                   std::string_view ns) {
  const Plugin* plugin = plugin_of(volume.value());
  // A CSI volume that is written in a Pod is made by the driver on the Node.
  if (!needs_attaching(plugin) || volume.csi().exists()) return std::nullopt;
  if (plugin->kind == Plugin::Kind::listed) {
    return AttachableVolume{
        .unique_name = listed_unique_name(*plugin, volume.value()[plugin->field]),
        .name = std::string(volume.name())};
  }
  KEELSON_TRY(const InlineVolume migrated, migrated_inline(*plugin, volume, ns));
  const types::core_v1::PersistentVolumeSpec spec(migrated.spec);
  return AttachableVolume{.unique_name = csi_unique_name(spec.csi()),
                          .name = migrated.name,
                          .source = Value::map({{"inlineVolumeSpec", migrated.spec}}),
                          .is_exclusive = is_for_one_node(*plugin, spec.access_modes().value())};
}

std::optional<CsiVolume> CsiVolume::of(std::string_view unique_name) {
  if (!unique_name.starts_with(kCsiPrefix)) return std::nullopt;
  unique_name.remove_prefix(kCsiPrefix.size());
  const std::size_t caret = unique_name.find('^');
  if (caret == std::string_view::npos) return std::nullopt;
  return CsiVolume{unique_name.substr(0, caret), unique_name.substr(caret + 1)};
}

std::string CsiVolume::attachment_name(std::string_view node) const {
  const std::string text = fmt::format("{}{}{}", handle, driver, node);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data()) ==
      nullptr) {
    fatal("SHA-256 is not available");
  }
  return fmt::format("csi-{:02x}", fmt::join(digest, ""));
}

std::string csi_unique_name(types::core_v1::CSIPersistentVolumeSource source) {
  return unique_name_for(source.driver(), source.volume_handle());
}

bool is_attached_by_keelson(std::string_view unique_name) {
  return CsiVolume::of(unique_name) || unique_name.starts_with("kubernetes.io/iscsi/") ||
         unique_name.starts_with("kubernetes.io/fc/");
}

std::string mount_obstacle(const Value& source,
                           const Result<std::optional<AttachableVolume>>& attached) {
  const Plugin* plugin = plugin_of(source);
  if (plugin == nullptr) return {};
  if (!attached) {
    return fmt::format("cannot be migrated from {} to its CSI driver: {}", plugin->name,
                       attached.error().message());
  }
  if (plugin->kind == Plugin::Kind::removed)
    return fmt::format("uses the plugin {}, which Kubernetes no longer has", plugin->name);
  if (plugin->kind != Plugin::Kind::flex) return {};
  return fmt::format(
      "uses the plugin {}, which keelson does not attach: it works only if that driver needs no "
      "attaching",
      plugin_name_of(source));
}

}  // namespace keelson::controller_manager::volumes

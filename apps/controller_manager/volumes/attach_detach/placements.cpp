#include "apps/controller_manager/volumes/attach_detach/placements.h"

#include <algorithm>
#include <set>

#include "keelson/types/storage_v1.h"

#include "apps/controller_manager/volumes/claims.h"
#include "apps/controller_manager/volumes/plugins.h"
#include "apps/controller_manager/volumes/pods.h"

namespace keelson::controller_manager::volumes {
namespace {

using types::core_v1::Node;
using types::core_v1::Pod;
using types::storage_v1::CSIDriver;
using types::storage_v1::VolumeAttachment;
using Names = std::vector<std::string>;

// Of PersistentVolumes, Pods, Nodes and VolumeAttachments.
constexpr std::string_view kUniqueNameIndex = "unique volume name";

Names names_of_volume(const Object& volume) {
  const auto found = attachable(volume);
  return found && *found ? Names{(*found)->unique_name} : Names();
}

std::vector<AttachableVolume> inline_volumes_of(const Object& pod) {
  std::vector<AttachableVolume> volumes;
  for (const auto volume : Pod(pod).spec().volumes()) {
    if (volume.persistent_volume_claim().exists()) continue;
    if (auto found = attachable(volume, pod.ns()); found && *found)
      volumes.push_back(**std::move(found));
  }
  return volumes;
}

Names inline_names_of(const Object& pod) {
  Names names;
  for (AttachableVolume& volume : inline_volumes_of(pod))
    names.push_back(std::move(volume.unique_name));
  return names;
}

Names listed_names_of(const Object& node) {
  Names names;
  for (const auto volume : Node(node).status().volumes_attached())
    names.emplace_back(volume.name());
  return names;
}

Names attachment_terms(const Object& attachment) { return {source_name_of(attachment)}; }

bool needs_no_attaching(const std::optional<Object>& driver) {
  return driver && !CSIDriver(*driver).spec().attach_required(true);
}

std::vector<Object> pods_of_volume(const Object& volume, const View& view) {
  const auto claim = view.get(PersistentVolumeClaim::resource(), claim_key_of(volume));
  if (!claim || !refers_to(volume, *claim)) return {};
  const PersistentVolumeClaim typed(*claim);
  if (typed.status().phase() != "Bound" || typed.spec().volume_name() != volume.name()) return {};
  return pods_with(*claim, view);
}

void add_need(Placements& all, const Object& pod, const AttachableVolume& volume) {
  const std::string_view node = Pod(pod).spec().node_name();
  if (node.empty() || has_stopped(pod)) return;
  Placement& placement = all.by_node[std::string(node)];
  if (placement.pods.empty()) placement.volume = volume;
  placement.pods.push_back(pod);
  all.is_exclusive |= volume.is_exclusive;
}

void add_inline_needs(Placements& all, std::string_view unique_name, const View& view) {
  for (const Object& pod : view.find(resources::pods(), kUniqueNameIndex, unique_name)) {
    for (const AttachableVolume& described : inline_volumes_of(pod)) {
      if (described.unique_name == unique_name) add_need(all, pod, described);
    }
  }
}

void add_attachments(Placements& all, std::string_view term, const CsiVolume& csi,
                     const View& view) {
  all.source_names.emplace_back(term);
  for (const Object& attachment : view.find(VolumeAttachment::resource(), kUniqueNameIndex, term)) {
    const std::string_view node = VolumeAttachment(attachment).spec().node_name();
    all.by_node[std::string(node)].has_foreign_attachment |=
        attachment.name() != csi.attachment_name(node);
  }
}

Names names_of_named_volume(std::string_view name, const View& view) {
  const auto volume = view.get(PersistentVolume::resource(), "", name);
  return volume ? names_of_volume(*volume) : Names();
}

Names names_of_claim(const Object& claim, const View& view) {
  const std::string_view name = PersistentVolumeClaim(claim).spec().volume_name();
  return name.empty() ? Names() : names_of_named_volume(name, view);
}

Names names_of_pod(const Object& pod, const View& view) {
  if (Pod(pod).spec().node_name().empty()) return {};
  Names names = inline_names_of(pod);
  for (const auto volume : Pod(pod).spec().volumes()) {
    const std::string name = claim_name_of(pod, volume);
    if (name.empty()) continue;
    if (const auto claim = view.get(PersistentVolumeClaim::resource(), pod.ns(), name))
      std::ranges::move(names_of_claim(*claim, view), std::back_inserter(names));
  }
  return names;
}

Names names_of_attachment(const Object& attachment, const View& view) {
  const auto source = VolumeAttachment(attachment).spec().source();
  return source.has_persistent_volume_name()
             ? names_of_named_volume(source.persistent_volume_name(), view)
             : attachment_terms(attachment);
}

Names names_of_any_volume(const Object& volume, const View& /*view*/) {
  return names_of_volume(volume);
}

template <Names (*NamesOf)(const Object&, const View&)>
std::vector<Key> keys_from(const Change& change, View& view) {
  std::vector<Key> keys;
  for (const auto* object : {&change.before, &change.after}) {
    if (!*object) continue;
    for (const std::string& name : NamesOf(**object, view)) keys.emplace_back("", name);
  }
  return keys;
}

// A volume that waits for anything else of a Node has read that Node, and is woken by it.
std::vector<Key> keys_of_node(const Change& change, View& /*view*/) {
  const auto states_of = [](const std::optional<Object>& node) {
    std::set<std::pair<std::string_view, bool>> states;
    if (!node) return states;
    for (const auto volume : Node(*node).status().volumes_attached())
      states.emplace(volume.name(), false);
    for (const std::string_view name : Node(*node).status().volumes_in_use())
      states.emplace(name, true);
    return states;
  };
  std::vector<std::pair<std::string_view, bool>> changed;
  std::ranges::set_symmetric_difference(states_of(change.before), states_of(change.after),
                                        std::back_inserter(changed));
  std::vector<Key> keys;
  for (const auto& [name, is_in_use] : changed) {
    if (is_attached_by_keelson(name)) keys.emplace_back("", name);
  }
  return keys;
}

// The volumes of a driver that needed no attaching have no keys, so they are searched for.
std::vector<Key> keys_of_driver(const Change& change, View& view) {
  if (!needs_no_attaching(change.before) || needs_no_attaching(change.after)) return {};
  std::vector<Key> keys;
  const auto add = [&](const Names& names) {
    for (const std::string& name : names) {
      const auto csi = CsiVolume::of(name);
      if (csi && csi->driver == change.before->name()) keys.emplace_back("", name);
    }
  };
  for (const Object& volume : view.list(PersistentVolume::resource())) add(names_of_volume(volume));
  for (const Object& pod : view.list(resources::pods())) add(inline_names_of(pod));
  return keys;
}

}  // namespace

Placements Placements::of(std::string_view unique_name, const Value& known_nodes,
                          const View& view) {
  Placements all{.description = fmt::format("volume {}", unique_name)};
  const std::optional<CsiVolume> csi = CsiVolume::of(unique_name);
  if (csi) {
    all.is_attach_required = !needs_no_attaching(view.get(CSIDriver::resource(), "", csi->driver));
    add_attachments(all, unique_name, *csi, view);
  }
  for (const Object& volume :
       view.find(PersistentVolume::resource(), kUniqueNameIndex, unique_name)) {
    all.description = fmt::format("PersistentVolume {}", volume.name());
    if (csi) add_attachments(all, volume.name(), *csi, view);
    // Thousands of Pods may share such a volume, and each wakes it.
    if (!all.is_attach_required) continue;
    const AttachableVolume described = attachable(volume).value().value();
    for (const Object& pod : pods_of_volume(volume, view)) add_need(all, pod, described);
  }
  if (all.is_attach_required) add_inline_needs(all, unique_name, view);
  for (const Object& node : view.find(resources::nodes(), kUniqueNameIndex, unique_name))
    all.by_node.try_emplace(std::string(node.name()));
  for (const Member& known : known_nodes.members())
    all.by_node.try_emplace(std::string(known.name()));

  for (auto& [name, placement] : all.by_node) {
    placement.node = view.get(resources::nodes(), "", name);
    placement.is_listed = placement.node && lists_volume(*placement.node, unique_name);
    placement.is_in_use = placement.node && uses_volume(*placement.node, unique_name);
    if (csi)
      placement.attachment = view.get(VolumeAttachment::resource(), "", csi->attachment_name(name));
  }
  return all;
}

std::string source_name_of(const Object& attachment) {
  const auto source = VolumeAttachment(attachment).spec().source();
  if (source.has_persistent_volume_name()) return std::string(source.persistent_volume_name());
  return csi_unique_name(source.inline_volume_spec().csi());
}

bool lists_volume(const Object& node, std::string_view unique_name) {
  return std::ranges::any_of(Node(node).status().volumes_attached(),
                             [&](auto volume) { return volume.name() == unique_name; });
}

bool uses_volume(const Object& node, std::string_view unique_name) {
  return std::ranges::count(Node(node).status().volumes_in_use(), unique_name) > 0;
}

FieldMask inline_volume_fields() {
  FieldMask fields{"spec.nodeName"};
  for (const Plugin& plugin : all_plugins()) {
    if (!plugin.driver.empty() || plugin.kind == Plugin::Kind::listed ||
        plugin.kind == Plugin::Kind::flex) {
      fields = fields.merged({fmt::format("spec.volumes[{}!=].name", plugin.field)});
    }
  }
  return fields;
}

std::vector<CacheOptions> placement_caches() {
  const std::string index(kUniqueNameIndex);
  CacheOptions pods = claim_user_cache(inline_volume_fields().merged(container_state_fields()));
  pods.indexes.push_back({.name = index, .terms = inline_names_of});
  return {
      std::move(pods),
      {.query = {.resource = resources::nodes()},
       .indexes = {{.name = index, .terms = listed_names_of}},
       .fields = {"metadata.annotations[volumes.kubernetes.io/controller-managed-attach-detach]",
                  "spec.taints[key=node.kubernetes.io/out-of-service].key",
                  "status.conditions[type=Ready].status", "status.volumesAttached",
                  "status.volumesInUse"}},
      {.query = {.resource = PersistentVolume::resource()},
       .indexes = {{.name = index, .terms = names_of_volume}},
       .fields = source_fields()},
      {.query = {.resource = PersistentVolumeClaim::resource()},
       .fields = {"metadata.ownerReferences", "spec.volumeName", "status.phase"}},
      {.query = {.resource = VolumeAttachment::resource()},
       .indexes = {{.name = index, .terms = attachment_terms}},
       .fields = {"metadata.creationTimestamp", "spec.attacher", "spec.nodeName",
                  "spec.source.inlineVolumeSpec.csi.driver",
                  "spec.source.inlineVolumeSpec.csi.volumeHandle",
                  "spec.source.persistentVolumeName", "status.attached",
                  "status.attachError.message", "status.detachError.message"}},
      {.query = {.resource = CSIDriver::resource()}, .fields = {"spec.attachRequired"}}};
}

std::vector<Trigger> placement_triggers() {
  return {{resources::pods(), keys_from<names_of_pod>},
          {resources::nodes(), keys_of_node},
          {PersistentVolume::resource(), keys_from<names_of_any_volume>},
          {PersistentVolumeClaim::resource(), keys_from<names_of_claim>},
          {VolumeAttachment::resource(), keys_from<names_of_attachment>},
          {CSIDriver::resource(), keys_of_driver}};
}

}  // namespace keelson::controller_manager::volumes

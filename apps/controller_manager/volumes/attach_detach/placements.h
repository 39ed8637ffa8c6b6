#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "keelson/controller/controller.h"

#include "apps/controller_manager/volumes/attachable.h"

// Where a volume is and where it is needed, from the caches. A volume is known by its unique name,
// since several PersistentVolumes and Pods may describe one disk.
namespace keelson::controller_manager::volumes {

// One volume on one Node. A plain value.
struct Placement {
  // Nothing when the Node does not exist.
  std::optional<Object> node;
  // The Pods there that need it, and the volume as the first of them describes it.
  std::vector<Object> pods;
  AttachableVolume volume;
  std::optional<Object> attachment;
  // It has a VolumeAttachment of another name, which is someone else's.
  bool has_foreign_attachment = false;
  // The Node's status has it in `volumesAttached`, and in `volumesInUse`.
  bool is_listed = false;
  bool is_in_use = false;

  bool is_occupied() const { return attachment || has_foreign_attachment || is_listed; }
};

// A plain value.
struct Placements {
  // `known_nodes` is a map whose keys are Nodes to look at, beside those that the caches name.
  static Placements of(std::string_view unique_name, const Value& known_nodes, const View& view);

  std::map<std::string, Placement, std::less<>> by_node;
  // Such as "PersistentVolume data", for people.
  std::string description;
  // What source_name_of() may give for its VolumeAttachments.
  std::vector<std::string> source_names;
  // Some Pod needs it as a volume that may be on only one Node.
  bool is_exclusive = false;
  // Otherwise its CSIDriver says that it needs no attaching, and no Pod counts as needing that.
  bool is_attach_required = true;
};

// The name of the PersistentVolume that it attaches, or else the unique name of a Pod's own volume.
std::string source_name_of(const Object& attachment);
bool lists_volume(const Object& node, std::string_view unique_name);
bool uses_volume(const Object& node, std::string_view unique_name);

// All that Placements::of() reads, and the triggers that name each volume that a change concerns.
std::vector<CacheOptions> placement_caches();
std::vector<Trigger> placement_triggers();
// Of a Pod's volumes, those that are written in it and are of a plugin that concerns keelson.
FieldMask inline_volume_fields();

}  // namespace keelson::controller_manager::volumes

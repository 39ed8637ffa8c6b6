#pragma once

#include <set>
#include <string>
#include <vector>

#include "keelson/types/resource_v1.h"
#include "keelson/types/storage_v1.h"

#include "tests/simulation/users.h"

// How the volumes' scenario reads its cluster, and the other programs that run in it. Everything is
// in the namespace "a", and a volume's handle or iSCSI name is that of its PersistentVolume.
namespace keelson::simulation::volumes {

using types::core_v1::PersistentVolume;
using types::core_v1::PersistentVolumeClaim;
using types::resource_v1::ResourceClaim;
using types::storage_v1::VolumeAttachment;
using types::storage_v1::VolumeAttributesClass;
using Names = std::set<std::string>;

inline std::string text_at(const Object& object, Value::Path path) {
  return std::string(object.at(path).as_string());
}
inline std::string phase_of(const Object& object) { return text_at(object, {"status", "phase"}); }
inline std::string node_of(const Object& object) { return text_at(object, {"spec", "nodeName"}); }
inline std::string volume_name_of(const Object& claim) {
  return text_at(claim, {"spec", "volumeName"});
}
inline bool is_up(const Object& node) {
  return node["status"]["conditions"][0]["status"] == "True";
}
inline bool is_running(const Object& pod) { return phase_of(pod).empty() && !pod.is_deleting(); }
inline bool is_exclusive(const Object& volume) {
  return volume["spec"]["accessModes"][0] == "ReadWriteOnce";
}

Object with_finalizer(const Object& object, std::string_view finalizer, bool is_wanted);
// As a Node's status has it.
std::string unique_name_of(const Object& volume);
Names listed_by(const Object& node);
Names used_by(const Object& node);
// The claim that has the UID of the volume's claimRef.
const Object* claim_of(Store& store, const Object& volume);
const Object* attachment_of(Store& store, std::string_view volume, std::string_view node);
std::vector<Object> claims_of(Store& store, const Object& pod);
const Object* devices_of(Store& store, const Object& pod);
// The PersistentVolumes that the running Pods of a Node have been given.
std::vector<Object> volumes_needed_on(Store& store, std::string_view node);

// A PersistentVolume of the CSI driver, as the API server admits it.
Object csi_volume(std::string_view name);

// Takes one of the steps that are due from a kubelet, the CSI driver or the scheduler. Gives
// whether there was any.
bool take_one_step(Users& users);

}  // namespace keelson::simulation::volumes

#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "keelson/api/quantity.h"
#include "keelson/controller/view.h"
#include "keelson/types/core_v1.h"

// What several controllers ask about claims and volumes, or do to them.
namespace keelson::controller_manager::volumes {

using types::core_v1::PersistentVolume;
using types::core_v1::PersistentVolumeClaim;

// A volume has it from when its disk has grown until its file system has.
inline constexpr std::string_view kPreResizeCapacity =
    "volume.alpha.kubernetes.io/pre-resize-capacity";

// The entry "storage" of a list of resources. The API server has checked it.
inline Quantity storage_of(const Value& resources) {
  return Quantity::try_parse(resources["storage"].as_string()).value_or(Quantity());
}

// Whether the volume is reserved for this very claim, and not for an earlier one of its name.
inline bool refers_to(const Object& volume, const Object& claim) {
  return PersistentVolume(volume).spec().claim_ref().uid() == claim.uid();
}

inline Key claim_key_of(const Object& volume) {
  const auto reference = PersistentVolume(volume).spec().claim_ref();
  return {reference.ns(), reference.name()};
}

inline std::optional<Object> volume_of(const Object& claim, const View& view) {
  const std::string_view name = PersistentVolumeClaim(claim).spec().volume_name();
  if (name.empty()) return std::nullopt;
  return view.get(PersistentVolume::resource(), "", name);
}

inline bool has_finalizer(const Object& object, std::string_view finalizer) {
  return std::ranges::count(object.metadata()["finalizers"].items(), Value(finalizer)) > 0;
}

// For Plan::replace(), since the stock roles do not allow a patch.
inline Object with_finalizer(const Object& object, std::string_view finalizer, bool is_wanted) {
  if (has_finalizer(object, finalizer) == is_wanted) return object;
  const auto present = object.metadata()["finalizers"].items();
  std::vector<Value> finalizers(present.begin(), present.end());
  if (std::erase(finalizers, Value(finalizer)) == 0) finalizers.emplace_back(finalizer);
  return object.with({"metadata", "finalizers"}, Value::array(std::move(finalizers)));
}

// A new object of a Pod's, from a template that has `metadata` and `spec`.
inline Object made_for(const Object& pod, const Resource& resource, std::string_view name,
                       const Value& from) {
  Object made = Object::make(resource, pod.ns(), name).with({"spec"}, from["spec"]);
  for (const char* field : {"labels", "annotations"}) {
    const Value& copied = from["metadata"][field];
    if (copied.size() > 0) made = made.with({"metadata", field}, copied);
  }
  return made.controlled_by(pod);
}

inline Timestamp remembered_time(const Value& value, Timestamp otherwise) {
  return Timestamp(Duration(value.as_integer(otherwise.time_since_epoch().count())));
}

// A Normal Event that says what the object waits for, recorded once for as long as that holds. It
// keeps "noted" in the key's memory.
inline Plan& note_once(Plan& plan, const View& view, const Object& about, std::string_view reason,
                       std::string message) {
  const Value mark(std::hash<std::string>{}(std::string(about.uid()) + message));
  if (view.remembered()["noted"] != mark) plan.note(about, reason, std::move(message));
  return plan.remember(Value::map({{"noted", mark}}));
}

}  // namespace keelson::controller_manager::volumes

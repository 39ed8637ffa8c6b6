#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "keelson/controller/view.h"
#include "keelson/types/meta_v1.h"

#include "apps/controller_manager/served/kinds.h"

// Who owns what, as the caches show it.
namespace keelson::controller_manager::garbage {

using types::meta_v1::OwnerReference;

inline constexpr std::string_view kOrphanFinalizer = "orphan";
inline constexpr std::string_view kForegroundFinalizer = "foregroundDeletion";

inline auto owners_of(const Object& object) {
  return types::meta_v1::ObjectMeta(object.metadata()).owner_references();
}
bool has_finalizer(const Object& object, std::string_view finalizer);
// Whether it is being deleted in the foreground, and so waits for its dependents to go first.
bool awaits_dependents(const Object& object);
// Whether it is being deleted, and its dependents are to stay.
bool orphans_dependents(const Object& object);

// Whether its cache has loaded, and is not broken. Asking does not void a plan.
bool is_readable(const View& view, const Resource& resource);

// A metadata cache with the indexes that the functions below need.
CacheOptions graph_cache(const Resource& resource);

// What one of an object's owner references leads to.
struct Owner {
  enum class State : std::uint8_t {
    present,
    // See awaits_dependents().
    waiting,
    // No cache shows it, which only the API server can confirm.
    absent,
    // Its cache is loading or broken.
    unreadable,
    // Its kind is not served, or it would be in a namespace and its dependent is in none.
    unresolvable,
  };

  OwnerReference reference;
  State state = State::unresolvable;
  // nullptr when its kind is not served.
  const ServedKind* kind = nullptr;
  Key key;
  std::optional<Object> object;
  // Set for an absent owner whose CRD has gone.
  std::string_view lost_crd;
};

// The result points into `dependent` and `kinds`.
Owner find_owner(const View& view, const ServedKinds& kinds, const Object& dependent,
                 OwnerReference reference);
// Whether the owner does exist, but in another namespace than its dependent.
bool is_in_another_namespace(const View& view, const Owner& owner, const Object& dependent);

struct Dependent {
  const Resource* resource;
  Object object;
};
struct Dependents {
  std::vector<Dependent> found;
  // False when some kind's cache could not be read.
  bool is_complete = true;
};
// The objects that name this UID as an owner, in any namespace.
Dependents find_dependents(const View& view, const ServedKinds& kinds, std::string_view uid);

}  // namespace keelson::controller_manager::garbage

#pragma once

#include <string_view>
#include <vector>

#include "keelson/controller/view.h"

// Which children, such as Pods, belong to which controller.
namespace keelson::controller_manager {

// Finds objects by their controller. The cache must keep metadata.ownerReferences.
Index controller_index();

// The UID of the object's controller, or empty for an orphan.
std::string_view controller_uid(const Object& object);

// The objects of `resource` in a namespace whose controller has this UID. An empty UID gives the
// orphans.
std::vector<Object> find_controlled(const View& view, const Resource& resource, std::string_view ns,
                                    std::string_view uid);

// The selector of a workload with a Pod template. It fails if that would take every Pod, or none of
// those that the template makes.
Result<LabelSelector> usable_selector(const Value& selector, const Object& owner);

// The plan for a workload that cannot be acted on: an Event that says which field is wrong.
Plan refuse_workload(const Object& owner, std::string_view reason, std::string_view field,
                     const Error& error);

// It is not being deleted.
inline bool is_staying(const Object& child) { return !child.is_deleting(); }

struct Claim {
  // Those that the owner controls and its selector matches.
  std::vector<Object> children;
  // Adopts the orphans that match, and releases the children that no longer do. While this has
  // writes, `children` is about to change: carry them out, and count in the next run.
  Plan changes;
};

// Only children for which `may_change_hands` holds are adopted or released, and none by an owner
// that is being deleted. The cache needs controller_index() and label_index(). With
// `is_member`, a child must pass that as well as the selector.
Claim claim_children(const View& view, const Object& owner, const Resource& resource,
                     const LabelSelector& selector, bool (*may_change_hands)(const Object&),
                     bool (*is_member)(const Object& owner, const Object& child) = nullptr);

}  // namespace keelson::controller_manager

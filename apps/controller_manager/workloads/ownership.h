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

struct Claim {
  // Those that the owner controls and its selector matches.
  std::vector<Object> children;
  // Adopts the orphans that match, and releases the children that no longer do. While this has
  // writes, `children` is about to change: carry them out, and count in the next run.
  Plan changes;
};

// Only children for which `may_change_hands` holds are adopted or released, and none by an owner
// that is being deleted. The cache needs controller_index() and label_index().
Claim claim_children(const View& view, const Object& owner, const Resource& resource,
                     const LabelSelector& selector, bool (*may_change_hands)(const Object&));

}  // namespace keelson::controller_manager

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "keelson/controller/view.h"

// The ControllerRevisions of a StatefulSet or a DaemonSet. Each holds one of its Pod templates.
namespace keelson::controller_manager {

inline constexpr std::string_view kRevisionHashLabel = "controller-revision-hash";

CacheOptions revision_cache();

// A short name for a value, of the form that kube-controller-manager gives revisions.
std::string hash_of(const Value& value, std::int64_t collision_count);

// The Pod template that a revision holds.
Value template_of(const Object& revision);

// A plain value.
struct RevisionHistory {
  // The one that holds the owner's template. Of several, it is the newest.
  Object update;
  // The owner's others, the oldest first.
  std::vector<Object> others;
  // Adopts or releases revisions, or creates `update` and counts the names that were taken. While
  // this has writes, carry them out, and leave the Pods to the next run.
  Plan changes;
  // Gives `update` the highest number, after an undo. Nothing else needs to wait for that.
  Plan renumbering;
};

// A new revision gets its hash in the label `hash_label`. Revisions are recognised by what their
// template means, and never by their hash, so those of any other controller manager stay in use.
RevisionHistory revision_history(const View& view, const Object& owner,
                                 const LabelSelector& selector, std::string_view hash_label);

// Deletes the first `count` of these, if the count is positive.
Plan delete_revisions(const Object& owner, const std::vector<Object>& unused, std::int64_t count);

}  // namespace keelson::controller_manager

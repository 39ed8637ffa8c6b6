#pragma once

#include <vector>

#include "keelson/api/object.h"
#include "keelson/base/time.h"

namespace keelson::controller_manager {

// Sorts `pods` so that the one to delete first comes first. Each rule breaks the ties of the last:
//
//   1. It has no Node.
//   2. It is Pending, or else Unknown.
//   3. It is not ready.
//   4. Its controller.kubernetes.io/pod-deletion-cost is lower.
//   5. More of the active Pods in `siblings` are on its Node.
//   6. It became ready more recently.
//   7. Its containers, or else its sidecars, have restarted more often.
//   8. It is newer.
//
// Ages between the same two powers of two count as equal, and the UID decides last. That way a
// scale-down does not simply undo the last scale-up, which may have gone to one zone.
std::vector<Object> in_deletion_order(const std::vector<Object>& pods,
                                      const std::vector<Object>& siblings, Timestamp now);

}  // namespace keelson::controller_manager

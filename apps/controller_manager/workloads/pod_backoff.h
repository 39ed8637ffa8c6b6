#pragma once

#include <map>
#include <string>
#include <vector>

#include "keelson/controller/view.h"

// A kubelet that rejects a Pod, as for lack of CPU, will most likely reject its replacement too.
// Both of these keep that from becoming a tight loop. The wait starts at a second, and doubles.
namespace keelson::controller_manager {

// For a controller that leaves its failed Pods in place, so that they are the record. Gives a time
// for each Pod whose replacement has to wait, the soonest first.
std::vector<Timestamp> replacements_held_until(const std::vector<Object>& pods, Timestamp now);

// For a controller that deletes a failed Pod to free its place, such as a Node or an ordinal. The
// record is the key's memory, and starts afresh with each generation of the owner. A plain value.
class FailedPodBackoff {
 public:
  FailedPodBackoff(const View& view, const Object& owner, Duration longest);

  // Whether the failed Pod in this place may be deleted now. If so, the next has to wait longer. If
  // not, the plan learns when to run again.
  bool allows_deleting(const Object& pod, std::string_view place, Plan& plan);
  // For Plan::remember().
  Value memory() const;

 private:
  struct Last {
    Timestamp deleted;
    Duration wait;
  };

  std::string owner_;
  Timestamp now_;
  Duration longest_;
  std::map<std::string, Last, std::less<>> places_;
};

}  // namespace keelson::controller_manager

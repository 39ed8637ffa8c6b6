#pragma once

#include <map>
#include <string>
#include <vector>

#include "keelson/command/command.h"

namespace keelson::controller_manager {

// Those of kube-controller-manager's flags that set nothing in keelson. Each is accepted where
// ignoring it changes nothing that keelson does, and refused by name where it would.
class OtherFlags {
 public:
  // Bound to this.
  std::vector<Flag> flags();
  Result<> check() const;

 private:
  // Whether a flag is true, or has a value that is not empty.
  bool is_set(std::string_view name) const;

  std::map<std::string, bool, std::less<>> booleans_;
  std::map<std::string, std::vector<std::string>, std::less<>> lists_;
};

}  // namespace keelson::controller_manager

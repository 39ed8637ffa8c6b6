#pragma once

#include <string>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/base/time.h"

namespace keelson::controller_manager {

// The objects of one resource that are left in a namespace.
struct NamespaceContent {
  const Resource* resource;
  std::vector<Object> objects;
};

struct NamespaceProgress {
  // The group versions for which discovery fails.
  std::vector<std::string> undiscovered;
  // Why the last attempt to delete failed, or empty.
  std::string failure;
  std::vector<NamespaceContent> remaining;
};

// The status of a terminating namespace. Its conditions have kube-controller-manager's words, which
// people and tools search for.
Value terminating_status(const Object& ns, const NamespaceProgress& progress, Timestamp time);

}  // namespace keelson::controller_manager

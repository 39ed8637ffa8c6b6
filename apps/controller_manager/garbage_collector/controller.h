#pragma once

#include "keelson/controller/controller.h"

#include "apps/controller_manager/served/kinds.h"

namespace keelson::controller_manager {

inline constexpr std::string_view kGarbageCollector = "garbagecollector";

// The garbage collector's key for an object of any kind.
Key garbage_key(const Resource& resource, const Key& key);

// Deletes an object whose owners have all gone, and carries out the deletion of an owner that is
// to wait for its dependents or to orphan them.
//
// Only an object that needs something is a key, so a settled cluster costs nothing but its caches.
// Make it again whenever `kinds` changes.
Controller garbage_collector(const Published<ServedKinds>& kinds);

}  // namespace keelson::controller_manager

#pragma once

#include <optional>

#include "keelson/base/time.h"
#include "keelson/cache/cache.h"

// What workload controllers ask about a cached Pod.
namespace keelson::controller_manager {

// The Pods that have not finished, with the fields and indexes that this folder's functions read.
CacheOptions workload_pod_cache();

// Its phase is Succeeded or Failed.
bool has_finished(const Object& pod);
// It counts as a replica: it has not finished, and is not being deleted.
bool is_active(const Object& pod);

bool is_ready(const Object& pod);
// Nothing when it is not ready, or its condition does not say since when.
std::optional<Timestamp> ready_since(const Object& pod);
// When it will have been ready for `min_ready`, which may be in the past. Nothing when time alone
// will not make it available.
std::optional<Timestamp> available_from(const Object& pod, Duration min_ready);

}  // namespace keelson::controller_manager

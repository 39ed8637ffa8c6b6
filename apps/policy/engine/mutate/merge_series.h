#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "keelson/api/schema.h"
#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// Is told how many bytes the next patch will work through, and may stop the work with an error.
using CountBytes = std::function<Result<>(std::size_t bytes)>;

// The same as patch_strategic_merge() with each patch in turn. Any thread.
//
// The patches of a foreach mostly change one key each of the same map, or one named item each of
// the same list. Such a series takes time in proportion to its length, because each patch is
// applied only to the part that it names, and the resource is rebuilt once.
Result<Value> merge_series(Value resource, std::span<const Value> patches, Schema custom,
                           const CountBytes& count);

}  // namespace keelson::policy

#pragma once

#include "keelson/cache/cache.h"

// A merge patch replaces whole lists. One that was worked out from a projection would therefore
// erase the items that the cache left out. These functions keep a write from doing that.
namespace keelson::controller {

// Whether the patch replaces or removes a list or a map that `read` may hold only a part of.
// `cached` is what a cache with these options has of the same version.
bool may_drop_unread(const Value& patch, const Object& read, const Object& cached,
                     const CacheOptions& options);

// Makes on `whole` the edit that `patch` makes on `read`, and keeps whatever `read` lacked. It
// fails, naming the field, where the items of such a list cannot be told apart.
Result<Object> edit_whole(const Object& read, const Value& patch, const Object& whole);

}  // namespace keelson::controller

#pragma once

#include "keelson/cache/cache.h"
#include "keelson/controller/controller.h"

#include "apps/replicate/settings.h"

// What the runtime needs to replicate one kind.
namespace keelson::replicate {

CacheOptions namespace_cache();
CacheOptions object_cache(const Resource& resource);
// Each key is a target, so one event costs only the targets that it touches.
Controller controller(const Settings& settings);

}  // namespace keelson::replicate

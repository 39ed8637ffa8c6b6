#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "keelson/api/quantity.h"
#include "keelson/cache/cache.h"

#include "apps/controller_manager/served/kinds.h"

// What the names in a quota's `hard`, such as "requests.cpu" or "count/jobs.batch", stand for.
namespace keelson::controller_manager::limits {

// The resource whose objects use it up. nullptr when there is none, or it is not served.
const Resource* counted_resource(std::string_view name, const ServedKinds& kinds);
// How much of it these objects of that resource use. They must be within the quota's scopes.
Quantity usage_of(std::string_view name, std::span<const Object> objects, Timestamp now);
// When a Pod that is being deleted stops counting, though it may still be there.
std::optional<Timestamp> counts_until(const Object& pod);

// Whether the quota asks more about Pods than how many there are.
bool needs_pod_details(const Object& quota);
// What this folder reads. Those details are left out unless asked for.
std::vector<CacheOptions> usage_caches(const ServedKinds& kinds, bool with_pod_details);

}  // namespace keelson::controller_manager::limits

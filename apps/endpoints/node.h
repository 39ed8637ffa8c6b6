#pragma once

#include <map>
#include <string>
#include <vector>

#include "keelson/cache/cache.h"

namespace keelson::endpoints {

// The fields that zone_of() and zone_shares() read.
CacheOptions node_cache();

// A string that is not empty, or null.
Value zone_of(const Object& node);

// Each zone's part of the CPU of the ready worker Nodes; together they make 1.
using ZoneShares = std::map<std::string, double, std::less<>>;

// Empty when such a Node has no zone or no CPU, and when there are fewer than two zones.
ZoneShares zone_shares(const std::vector<Object>& nodes);

}  // namespace keelson::endpoints

#pragma once

#include <map>
#include <string>
#include <vector>

#include "keelson/api/object.h"

namespace keelson::endpoints {

// What is cached of a Node: its zone and, if it takes traffic, its CPU.
Object project_node(const Object& node);

// The zone of a cached Node: a string, or null.
const Value& zone_of(const Object& node);

// Each zone's part of the CPU of the ready worker Nodes; together they make 1.
using ZoneShares = std::map<std::string, double, std::less<>>;

// Empty when such a Node has no zone or no CPU, and when there are fewer than two zones.
ZoneShares zone_shares(const std::vector<Object>& nodes);

}  // namespace keelson::endpoints

#pragma once

#include <span>

#include "keelson/base/result.h"

#include "apps/endpoints/node.h"
#include "apps/endpoints/packing.h"

// Hints tell kube-proxy which clients an endpoint is for. Only ready endpoints have them.
namespace keelson::endpoints {

bool has_hints(const Value& endpoint);

void remove_hints(std::span<Draft> drafts);

// Each endpoint is for its own zone and, with `for_nodes`, its own node.
void hint_at_own_place(std::span<Draft> drafts, bool for_nodes);

// Gives each zone endpoints in proportion to its share, its own first, and leaves the hints of
// slices that are not changing while they are good enough. The drafts are of one family. When a
// zone would be overloaded, or too little is known, it removes all hints and says why.
Result<> hint_by_zone_capacity(std::span<Draft> drafts, const ZoneShares& shares);

}  // namespace keelson::endpoints

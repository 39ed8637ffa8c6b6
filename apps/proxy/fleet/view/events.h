#pragma once

#include <memory>
#include <span>
#include <vector>

#include "apps/proxy/fleet/members/member_client.h"

namespace keelson::proxy::fleet {

// For a list or a watch of one object's Events, as `kubectl describe` makes: the members that have
// that object in their caches, but whose Events are not merged. Empty for any other request. One
// loop.
std::vector<std::shared_ptr<MemberClient>> members_with_events(
    std::span<const std::shared_ptr<MemberClient>> members, const Attributes& asked);

// Whether it is a list of the Events of the object with one UID, which only one cluster can have.
bool asks_for_events_by_uid(const Attributes& asked);

}  // namespace keelson::proxy::fleet

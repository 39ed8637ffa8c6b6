#pragma once

#include <span>
#include <string>
#include <vector>

#include "keelson/server/request.h"

// Maps a caller of the home cluster to an identity in a member cluster. Any thread.
namespace keelson::proxy::fleet {

// A "system:" name, such as a node's or a ServiceAccount's, has a meaning in one cluster only. So
// such a user is refused, and such groups are dropped, unless `system_names` lists them.
Result<UserInfo> identity_in_member(const UserInfo& user,
                                    std::span<const std::string> system_names);

// What one must be allowed in order to act as `user`.
std::vector<Attributes> rights_to_impersonate(const UserInfo& user);

}  // namespace keelson::proxy::fleet

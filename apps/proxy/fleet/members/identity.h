#pragma once

#include <span>
#include <string>
#include <vector>

#include "keelson/server/request.h"

// Who a caller from the home cluster is in another. Any thread.
namespace keelson::proxy::fleet {

// A "system:" name means something of one cluster, such as its own nodes or ServiceAccounts. Such a
// user is refused, and such groups are dropped, unless `system_names` has them.
Result<UserInfo> identity_in_member(const UserInfo& user,
                                    std::span<const std::string> system_names);

// What one must be allowed in order to act as `user`.
std::vector<Attributes> rights_to_impersonate(const UserInfo& user);

}  // namespace keelson::proxy::fleet

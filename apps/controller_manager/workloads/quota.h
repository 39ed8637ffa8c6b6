#pragma once

#include <string_view>

#include "keelson/controller/view.h"

namespace keelson::controller_manager {

// What wait_for_quota() reads.
CacheOptions quota_cache();

// If a ResourceQuota refused the key's last create, this has the key run as soon as a quota of the
// namespace changes, and not only after its backoff. Pass the plan, which has no writes, to
// finally().
Plan wait_for_quota(const View& view, std::string_view ns);

}  // namespace keelson::controller_manager

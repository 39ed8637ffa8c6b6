#pragma once

#include "keelson/controller/plan.h"
#include "keelson/controller/view.h"

#include "apps/replicate/settings.h"

namespace keelson::replicate {

// Decides what should be at `key`: a source's replica, what is there now, or nothing. It writes
// to no other object. `remembered` is what the key's last plan asked to keep.
Result<Plan> reconcile(const Key& key, const Value& remembered, const View& view,
                       const Settings& settings);

}  // namespace keelson::replicate

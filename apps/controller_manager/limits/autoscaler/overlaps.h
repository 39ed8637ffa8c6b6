#pragma once

#include <set>
#include <string>
#include <vector>

#include "keelson/controller/view.h"

namespace keelson::controller_manager::limits {

// The keys of the autoscalers whose targets select one of these Pods, with the autoscaler's own.
// One whose target has been scaled to zero is left out.
// No watch shows the selector of a custom resource's scale, so such a target counts only for the
// Pods that it controls, itself or through a ReplicaSet.
std::set<std::string> autoscalers_of(const std::vector<Object>& pods, const Object& autoscaler,
                                     const View& view);

// What that reads. The autoscalers are kept whole.
std::vector<CacheOptions> overlap_caches();

}  // namespace keelson::controller_manager::limits

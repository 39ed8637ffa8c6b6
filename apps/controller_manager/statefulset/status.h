#pragma once

#include <vector>

#include "keelson/controller/plan.h"

#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/revisions.h"

namespace keelson::controller_manager {

// The revision that the set had before its rollout began. Without one, it is the update revision.
const Object& current_revision(const Object& set, const RevisionHistory& history);

// The status of a StatefulSet that has these Pods.
Value stateful_set_status(const Object& set, const std::vector<Object>& pods,
                          const RevisionHistory& history, Availability& availability);

// Deletes the oldest revisions beyond revisionHistoryLimit. Those that are in use do not count.
Plan trim_stateful_history(const Object& set, const std::vector<Object>& pods,
                           const RevisionHistory& history);

// Its phase is Running, and its condition Ready holds.
bool is_running_and_ready(const Object& pod);

}  // namespace keelson::controller_manager

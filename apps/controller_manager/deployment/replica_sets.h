#pragma once

#include <cstdint>
#include <vector>

#include "keelson/controller/view.h"

#include "apps/controller_manager/deployment/rollout.h"

// A Deployment's ReplicaSets as its revisions: which is the new one, and what is written on each.
namespace keelson::controller_manager {

// The new ReplicaSet is the oldest whose template means the same as the Deployment's, whatever its
// hash.
Rollout rollout_of(const Object& deployment, std::vector<Object> sets, RolloutBounds bounds);

// Adds a new ReplicaSet that is yet to be created, with no replicas. Gives the Deployment's
// collisionCount, which rises while a name is taken.
std::int64_t add_new_replica_set(Rollout& rollout, const Object& deployment, const View& view);

// The number that the new ReplicaSet has, or is about to get.
std::int64_t latest_revision(const Rollout& rollout);

// Creates and updates ReplicaSets so that they are as the rollout says.
Plan write_replica_sets(const Rollout& rollout, const Object& deployment);

// Deletes the oldest ReplicaSets beyond revisionHistoryLimit, unless they still have Pods.
void trim_history(const Rollout& rollout, const Object& deployment, Plan& plan);

// Does what the annotation deprecated.deployment.rollback.to asks for. 0 is the revision before the
// new one. There must be a new ReplicaSet.
Plan roll_back(const Rollout& rollout, const Object& deployment, std::int64_t revision);

}  // namespace keelson::controller_manager

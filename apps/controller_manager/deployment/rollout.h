#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/base/result.h"

// How many replicas each of a Deployment's ReplicaSets should have next. These are plain values.
namespace keelson::controller_manager {

// What the Deployment's spec allows, in Pods.
struct RolloutBounds {
  static Result<RolloutBounds> of(const Object& deployment);

  // The most that all its ReplicaSets may ask for together.
  std::int64_t most() const { return replicas + surge; }
  std::int64_t least_available() const { return replicas - unavailable; }

  bool is_rolling = true;
  std::int64_t replicas = 0;
  std::int64_t surge = 0;
  std::int64_t unavailable = 0;
};

// A ReplicaSet, and what this run makes of it.
struct ScaledSet {
  explicit ScaledSet(Object set);

  std::int64_t size_as_read() const;
  // As its status says, which may be more than `size` for a while.
  std::int64_t available() const;
  // Nothing when the annotation is missing or is no count.
  std::optional<std::int64_t> annotated(std::string_view annotation) const;

  Object object;
  std::int64_t size;
  // Its annotations must name today's bounds, even if its size stays.
  bool is_rescaled = false;
};

struct Rollout {
  // The old ones, and then the new one.
  std::vector<ScaledSet*> all();
  std::vector<const ScaledSet*> all() const;
  std::int64_t total_size() const;
  bool has_resized() const;

  // Whether the Deployment's replicas have changed since a ReplicaSet that has some was scaled.
  bool was_scaled() const;
  // Follows a change of the replicas without taking the rollout further. In mid-rollout, each
  // ReplicaSet keeps its share. `pods_before` stands in for a missing max-replicas annotation.
  void scale(std::int64_t pods_before);
  // One step of a rolling update. There must be a new ReplicaSet.
  void grow_new();
  void shrink_old();

  RolloutBounds bounds;
  // The oldest first.
  std::vector<ScaledSet> old;
  // The one that has the Deployment's template.
  std::optional<ScaledSet> latest;
};

}  // namespace keelson::controller_manager

#pragma once

#include <cstdint>
#include <string_view>

#include "keelson/base/result.h"
#include "keelson/types/core_v1.h"

namespace keelson::controller_manager {

enum class Fit : std::uint8_t {
  // The Node should have a Pod.
  wanted,
  // It has a NoSchedule taint, so it gets no new Pod but keeps the one that it has.
  kept,
  unwanted,
};

// Which Nodes a DaemonSet's Pods go to, and how they are pinned there. Immutable: any thread.
class Placement {
 public:
  // It fails on an operator that keelson does not know, since a guess could delete every Pod.
  static Result<Placement> of(const Object& set);

  Fit fit(const Object& node) const;
  // A new Pod that only this Node can run.
  Object pod_for(std::string_view node) const;

 private:
  explicit Placement(Object pod) : pod_(std::move(pod)) {}

  // With the tolerations that every DaemonSet's Pod gets.
  Object pod_;
};

// The Node that a Pod is on, or is pinned to while it waits for the scheduler. Empty for neither.
std::string_view target_node_of(const Object& pod);

}  // namespace keelson::controller_manager

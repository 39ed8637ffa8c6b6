#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "keelson/types/core_v1.h"

// What the controllers of Nodes ask about one.
namespace keelson::controller_manager::nodes {

using types::core_v1::Node;
using types::core_v1::NodeCondition;
using types::core_v1::Taint;

inline constexpr std::string_view kNotReadyTaint = "node.kubernetes.io/not-ready";
inline constexpr std::string_view kUnreachableTaint = "node.kubernetes.io/unreachable";

inline std::optional<NodeCondition> condition_of(const Object& node, std::string_view type) {
  for (const NodeCondition condition : Node(node).status().conditions()) {
    if (condition.type() == type) return condition;
  }
  return std::nullopt;
}

// The status of its condition Ready, or nothing if its kubelet has never posted one.
inline std::string_view readiness_of(const Object& node) {
  const auto ready = condition_of(node, "Ready");
  return ready ? ready->status() : std::string_view();
}

// The key of the taints that its readiness calls for, or nothing.
inline std::string_view outage_taint_for(const Object& node) {
  const std::string_view readiness = readiness_of(node);
  if (readiness == "False") return kNotReadyTaint;
  return readiness == "Unknown" ? kUnreachableTaint : std::string_view();
}

// Whether it is one of the two by which the Pods of a Node that is not ready are evicted.
inline bool is_eviction_taint(Taint taint) {
  return taint.effect() == "NoExecute" &&
         (taint.key() == kNotReadyTaint || taint.key() == kUnreachableTaint);
}

inline bool has_eviction_taint(const Object& node) {
  return std::ranges::any_of(Node(node).spec().taints(), is_eviction_taint);
}

// It is not ready, and has not had its turn to be tainted NoExecute.
inline bool awaits_eviction(const Object& node) {
  return !outage_taint_for(node).empty() && !has_eviction_taint(node);
}

}  // namespace keelson::controller_manager::nodes

#pragma once

#include "tests/simulation/scenario.h"

namespace keelson::simulation::nodes {

// The reasons of its findings, one for each promise.
// A Node became Unknown although its kubelet was alive, or before its grace period was over.
inline constexpr std::string_view kCondemned = "Condemned";
// A Node was tainted NoExecute sooner than the health of its zone allowed.
inline constexpr std::string_view kHasty = "Hasty";
// A Node was tainted NoExecute while most of a small zone, or all Nodes, were not ready.
inline constexpr std::string_view kNotStopped = "NotStopped";
// A Pod was deleted while it still tolerated its Node's taints.
inline constexpr std::string_view kEvicted = "Evicted";
// A Node was given a range that overlaps another Node's, or the Services'.
inline constexpr std::string_view kGivenTwice = "GivenTwice";
// A ServiceCIDR was let go while an address depended on it.
inline constexpr std::string_view kOrphaned = "Orphaned";

// The controllers of Nodes and address ranges, with kubelets and outages of the API server.
std::unique_ptr<Scenario> make_nodes(Users* users);

}  // namespace keelson::simulation::nodes

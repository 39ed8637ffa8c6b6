#pragma once

#include <set>
#include <string>

#include "apps/controller_manager/tests/cluster/cluster.h"

namespace keelson::controller_manager::test {

// Where the stand-in scheduler puts a Pod that is pinned to no other Node.
inline constexpr std::string_view kWorkerNode = "worker";

// Stands in for the scheduler and every kubelet. A Pod is scheduled, runs and is ready, and one
// that is being deleted goes. The first image of a Pod chooses otherwise, by how it starts:
//
//   unschedulable   It stays without a Node.
//   pending         It is scheduled, and stays Pending.
//   broken          It runs, and is never ready.
//
// A history may write the status of a Pod that has left Pending, as to let it finish.
class Kubelet {
 public:
  // Takes each Pod of the namespace one step further, and gives whether any had a step to take.
  bool tend(Cluster& cluster, std::string_view ns);

 private:
  // The versions of Pods that it has acted on, since the watch shows the outcome only later.
  std::set<std::string> tended_;
};

// Of a Pod, or of a workload's template.
std::string_view image_of(const Object& object);
// The Node that it is on, or that its affinity names. Empty for neither.
std::string_view node_of(const Object& pod);
// It is ready, and is not being deleted.
bool is_serving(const Object& pod);

}  // namespace keelson::controller_manager::test

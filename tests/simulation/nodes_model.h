#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/store.h"

namespace keelson::simulation::nodes {

inline constexpr Duration kGracePeriod = 24s;
inline constexpr Duration kTaintInterval = 10s;
inline constexpr Duration kSlowTaintInterval = 40s;
inline constexpr int kLargeZone = 4;
inline constexpr std::string_view kZoneLabel = "topology.kubernetes.io/zone";
// Of its eight blocks, the Services have the third and the fourth.
inline constexpr std::string_view kClusterCidr = "10.0.0.0/21,fd00::/61";
inline constexpr std::string_view kServiceRange = "10.0.2.0/23";

// The status of its condition Ready, or nothing.
std::string_view ready_status(const Object& object);
// ServiceCIDRs are 10.96.N.0/24, and addresses 10.96.N.M.
bool holds_address(const Object& cidr, std::string_view address);

// What happens outside the store, and so is not undone by a restore. A plain value.
struct World {
  bool is_running(std::string_view kubelet) const;

  // By its Node's name. It is the far future for a kubelet that is stopped.
  std::map<std::string, Timestamp, std::less<>> stopped_until;
  std::vector<Timestamp> outages;
  std::vector<Timestamp> starts;
};

// What docs/controller-manager/nodes.md promises. A copy is a backup of it.
class Model {
 public:
  Model(Store* store, const World* world) : store_(store), world_(world) {}

  Result<> observe(const Commit& commit);
  Result<> check_rest() const;
  // A restore takes the memory of each zone's last turn from the program.
  void forget_rates() { taints_by_zone_.clear(); }

 private:
  // A time in which something held of a Node. It ends in the far future while that still does.
  struct Span {
    Timestamp from;
    Timestamp to = Timestamp::max();
  };
  struct NodeHistory {
    std::vector<Timestamp> heartbeats;
    std::vector<Span> unreachable;
    std::vector<Span> tainted;
    // The version at which a user gave it its ranges.
    std::int64_t own_ranges_since = 0;
  };

  void note_node(const Commit& commit);
  Result<> judge_node_write(const Commit& commit);
  Result<> judge_condemning(const Object& node);
  Result<> judge_tainting(const Object& before, const Object& after);
  Result<> judge_ranges(const Object& before, const Object& after);
  Result<> judge_pod_write(const Commit& commit);
  Result<> check_node(const Object& node) const;
  Result<> check_addresses() const;
  bool is_held_elsewhere(const Object& address, std::string_view than, bool for_good) const;

  Store* store_;
  const World* world_;
  std::map<std::string, NodeHistory, std::less<>> nodes_;
  // All Nodes, after each change to one.
  std::map<std::int64_t, Objects> states_;
  std::map<std::string, std::vector<Timestamp>, std::less<>> taints_by_zone_;
};

}  // namespace keelson::simulation::nodes

// No block is given twice, although nothing records a write whose fate is unknown.
//
// Nodes get their blocks one at a time, in the order of their resourceVersions, and each write
// names the version that was read. So a write that is still on its way, from this process or from
// an earlier leader, can only be for the Node that is first in that order: if the Node has changed,
// the write will fail, and if it has not, every other has a later version. Nothing is given to the
// others until a write to that Node has succeeded, or the cache shows that it has changed.

#include "apps/controller_manager/nodes/ipam/controller.h"

#include <algorithm>

#include "keelson/base/metrics.h"
#include "keelson/base/text.h"

#include "apps/controller_manager/nodes/node_state.h"

namespace keelson::controller_manager::nodes {
namespace {

constexpr std::size_t kMostAssignedInOneRun = 500;

bool lacks_ranges(const Object& node) {
  return Node(node).spec().pod_cidrs().empty() && !node.is_deleting();
}

// Takes the Node's ranges out of the pools, and warns of those that belong to none.
void occupy_ranges(const Object& node, std::vector<BlockPool>& pools, Plan& plan) {
  for (const std::string_view text : Node(node).spec().pod_cidrs()) {
    const Result<AddressRange> range = AddressRange::parse(text);
    if (!range) {
      plan.warn(node, "InvalidPodCIDR", range.error().message());
    } else if (std::ranges::none_of(pools, [&](BlockPool& pool) { return pool.occupy(*range); })) {
      plan.warn(node, "InvalidPodCIDR", fmt::format("{} is outside --cluster-cidr", quote(text)));
    }
  }
}

// One block of each pool, or nothing if one is full.
std::optional<Value> allocate_ranges(std::vector<BlockPool>& pools,
                                     std::vector<std::uint64_t>& cursors) {
  std::vector<std::uint64_t> moved = cursors;
  std::vector<Value> ranges;
  for (std::size_t at = 0; at < pools.size(); ++at) {
    const std::optional<AddressRange> range = pools[at].allocate(moved[at]);
    if (!range) return std::nullopt;
    ranges.emplace_back(range->text());
  }
  cursors = std::move(moved);
  return Value::array(std::move(ranges));
}

// The names are kube-controller-manager's, with its misspelling.
void report_usage(const BlockPool& pool) {
  const std::string whole = pool.whole().text();
  const auto blocks = static_cast<double>(pool.blocks());
  metrics::Gauge("node_ipam_controller_cirdset_max_cidrs", "Blocks in the range for Pods.",
                 {{"clusterCIDR", whole}})
      .set(blocks);
  metrics::Gauge("node_ipam_controller_cidrset_usage_cidrs",
                 "The share of those blocks that is taken.", {{"clusterCIDR", whole}})
      .set(static_cast<double>(pool.taken_blocks()) / blocks);
}

bool has_block_of(const std::optional<Object>& node, const BlockPool& pool) {
  return node && std::ranges::any_of(Node(*node).spec().pod_cidrs(), [&](std::string_view text) {
           const Result<AddressRange> range = AddressRange::parse(text);
           return range && range->overlaps(pool.whole());
         });
}

// As in kube-controller-manager, the blocks that are in use at the start count as allocations.
std::vector<Key> note_ranges(const Change& change, View& /*view*/, const AddressPlan& addresses) {
  for (const BlockPool& pool : addresses.pools) {
    const bool has_block = has_block_of(change.after, pool);
    if (has_block == has_block_of(change.before, pool)) continue;
    metrics::Counter(has_block ? "node_ipam_controller_cidrset_cidrs_allocations_total"
                               : "node_ipam_controller_cidrset_cidrs_releases_total",
                     has_block ? "Blocks that Nodes have taken." : "Blocks that Nodes have freed.",
                     {{"clusterCIDR", pool.whole().text()}})
        .add();
  }
  return {Key("", "all Nodes")};
}

Result<Plan> reconcile_ranges(const Key& /*key*/, View& view, const AddressPlan& addresses) {
  Plan plan;
  std::vector<BlockPool> pools = addresses.pools;
  std::vector<std::pair<std::int64_t, Object>> waiting;
  for (const Object& node : view.list(resources::nodes())) {
    occupy_ranges(node, pools, plan);
    if (lacks_ranges(node))
      waiting.emplace_back(parse_integer(node.resource_version()).value_or(0), node);
  }
  for (const BlockPool& pool : pools) report_usage(pool);
  std::ranges::stable_sort(waiting, {}, &std::pair<std::int64_t, Object>::first);
  if (waiting.size() > kMostAssignedInOneRun)
    waiting.erase(waiting.begin() + kMostAssignedInOneRun, waiting.end());

  const Value memory = view.remembered();
  std::vector<std::uint64_t> cursors;
  for (std::size_t at = 0; at < pools.size(); ++at) cursors.push_back(memory[at].as_integer());
  for (const auto& [version, node] : waiting) {
    if (const std::optional<Value> ranges = allocate_ranges(pools, cursors)) {
      const Value spec = Value::map({{"podCIDR", ranges->items().front()}, {"podCIDRs", *ranges}});
      plan.patch(node, Value::map({{"spec", spec}}), {});
    } else {
      plan.note(node, "CIDRNotAvailable",
                fmt::format("Node {} status is now: CIDRNotAvailable", node.name()));
    }
  }
  const auto failure = view.last_failure();
  if (!plan.writes().empty() && failure && failure->error.code() != 409) {
    const Object node = plan.writes().front().object;
    plan.warn(node, "CIDRAssignmentFailed",
              fmt::format("Node {} status is now: CIDRAssignmentFailed: {}", node.name(),
                          failure->error.message()));
  } else if (!plan.writes().empty()) {
    // Others write to a new Node too, and such conflicts must not add up to a long backoff.
    plan.finally(Plan().requeue_after(1s));
  }
  // A Node whose write is refused keeps its block for this run, and holds up no other. Waiting
  // keeps the key, and so the cursors.
  return plan.on_refusal(Plan::OnRefusal::go_on)
      .remember(Value::array(std::vector<Value>(cursors.begin(), cursors.end())))
      .waiting_for("a Node that needs a range");
}

}  // namespace

Controller ipam_controller(AddressPlan addresses) {
  return {.name = "node-ipam",
          .reconcile = KeyReconciler(reconcile_ranges, addresses),
          .triggers = {{resources::nodes(), {note_ranges, std::move(addresses)}}},
          // A run reads the ranges of all Nodes, so those that come and go are gathered.
          .batch_period = 200ms,
          .caches = {{.query = {.resource = resources::nodes()}, .fields = {"spec.podCIDRs"}}}};
}

}  // namespace keelson::controller_manager::nodes

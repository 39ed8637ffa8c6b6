#include "apps/controller_manager/daemonset/controller.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "keelson/base/text.h"
#include "keelson/types/apps_v1.h"

#include "apps/controller_manager/daemonset/nodes.h"
#include "apps/controller_manager/workloads/amount.h"
#include "apps/controller_manager/workloads/ownership.h"
#include "apps/controller_manager/workloads/pod_backoff.h"
#include "apps/controller_manager/workloads/pod_template.h"
#include "apps/controller_manager/workloads/quota.h"

namespace keelson::controller_manager {
namespace {

using types::apps_v1::DaemonSet;

// The most Pods that one run creates, and the most that it deletes.
constexpr std::size_t kMostDaemonsInOneRun = 250;
constexpr Duration kLongestNodeBackoff = 15min;

// What spec.updateStrategy allows, in Nodes.
struct DaemonStrategy {
  static Result<DaemonStrategy> of(const Object& set, std::int64_t desired) {
    const auto given = DaemonSet(set).spec().update_strategy();
    const std::string_view type = given.type("RollingUpdate");
    if (type == "OnDelete") return DaemonStrategy{.is_rolling = false};
    if (type != "RollingUpdate") return fail("the type {} is not supported", quote(type));
    const auto rolling = given.rolling_update();
    DaemonStrategy strategy{.desired = desired};
    KEELSON_TRY(strategy.surge,
                pods_in(rolling.max_surge(), std::max<std::int64_t>(desired, 1), Rounding::up));
    KEELSON_TRY(strategy.unavailable, pods_in(rolling.max_unavailable(), desired, Rounding::up));
    if (desired > 0 && strategy.unavailable == 0) strategy.unavailable = 1;
    return strategy;
  }

  bool is_rolling = true;
  std::int64_t desired = 0;
  // With any surge, `unavailable` does not count.
  std::int64_t surge = 0;
  std::int64_t unavailable = 0;
};

// One run for one DaemonSet.
class DaemonSetRun {
 public:
  DaemonSetRun(const Object& set, const Placement& placement, const TemplateLabels& labels,
               DaemonStrategy strategy, const View& view)
      : set_(set),
        view_(view),
        placement_(placement),
        labels_(labels),
        strategy_(strategy),
        availability_(DaemonSet(set).spec().min_ready_seconds(), view.time()),
        backoff_(view, set, kLongestNodeBackoff) {}

  Plan decide(const std::vector<DaemonNode>& nodes) {
    for (const DaemonNode& node : nodes) keep(node);
    // An update counts Pods, so it waits until each Node has the right number of them.
    if (strategy_.is_rolling && to_get_pods_.empty() && deletions_.writes().empty()) {
      if (strategy_.surge > 0) {
        update_with_surge(nodes);
      } else {
        update_in_place(nodes);
      }
    }
    report_.replace_status(set_, daemon_set_status(set_, nodes, labels_, availability_));
    if (const auto delay = availability_.next_change()) report_.requeue_after(*delay);

    // The cache may not yet show an undo, or a new toleration.
    if (!deletions_.writes().empty()) deletions_.require_unchanged(set_);
    // Deletions come first, as they may be what makes room in a quota.
    Plan plan;
    plan.in_parallel(deletions_)
        .in_parallel(creations())
        .finally(report_)
        .remember(backoff_.memory());
    // A Pod that may not be deleted must not keep new Nodes from getting theirs.
    if (was_refused(Write::Verb::remove)) plan.on_refusal(Plan::OnRefusal::go_on);
    return plan;
  }

 private:
  // The first of a Node's Pods that have the present template, and the first of the others.
  struct Pair {
    const Object* updated = nullptr;
    const Object* outdated = nullptr;
  };

  Pair pair_on(const DaemonNode& node) const {
    Pair pair;
    for (const Object& pod : node.pods) {
      if (!is_active(pod)) continue;
      const Object*& first = labels_.are_on(pod) ? pair.updated : pair.outdated;
      if (first == nullptr) first = &pod;
    }
    return pair;
  }

  bool is_available(const Object* pod) { return pod != nullptr && availability_.includes(*pod); }

  bool was_refused(Write::Verb verb) const {
    const std::optional<Failure> failure = view_.last_failure();
    return failure && failure->verb == verb && Plan::is_refusal(failure->error);
  }

  void create(const DaemonNode& node) { to_get_pods_.push_back(node.name); }

  Plan creations() {
    // The first refusal ends a run, so the retries start at other Nodes in case it was for one.
    if (!to_get_pods_.empty() && was_refused(Write::Verb::create)) {
      const std::int64_t first = view_.time().time_since_epoch() / 1ms % std::ssize(to_get_pods_);
      std::ranges::rotate(to_get_pods_, to_get_pods_.begin() + first);
    }
    Plan plan;
    for (const std::string_view node : to_get_pods_ | std::views::take(kMostDaemonsInOneRun)) {
      plan.create(labels_.put_on(placement_.pod_for(node))).with_events(pod_creation_events());
    }
    return plan;
  }

  bool has_room_to_remove() const { return deletions_.writes().size() < kMostDaemonsInOneRun; }

  void remove(const Object& pod) {
    if (has_room_to_remove()) deletions_.remove(pod).with_events(pod_deletion_events());
  }

  // For a Pod that goes because of another object, which a cache may show as it no longer is.
  void remove_because_of(const Object& cause, const Object& pod) {
    if (has_room_to_remove()) deletions_.require_unchanged(cause);
    remove(pod);
  }

  // Gives a Node the right number of Pods, of whichever revision.
  void keep(const DaemonNode& node) {
    if (node.fit == Fit::unwanted) return clear(node);
    bool is_backing_off = false;
    const Object* oldest = nullptr;
    const Pair pair = pair_on(node);
    for (const Object& pod : node.pods) {
      if (pod.is_deleting()) continue;
      if (has_finished(pod)) {
        is_backing_off |= !remove_finished(pod, node.name);
        continue;
      }
      if (oldest == nullptr) oldest = &pod;
      const Object* of_its_revision = labels_.are_on(pod) ? pair.updated : pair.outdated;
      const Object* staying = strategy_.surge > 0 ? of_its_revision : oldest;
      if (staying != &pod) remove_because_of(*staying, pod);
    }
    // Without a surge, a new Pod waits until the last has left the Node.
    const bool is_vacant =
        strategy_.surge > 0 ? oldest == nullptr && !is_backing_off : node.pods.empty();
    if (is_vacant && node.fit == Fit::wanted) create(node);

    if (strategy_.surge == 0 || pair.updated == nullptr || pair.outdated == nullptr) return;
    if (!is_ready(*pair.outdated)) {
      remove(*pair.outdated);
    } else if (is_available(pair.updated)) {
      remove_because_of(*pair.updated, *pair.outdated);
    }
  }

  void clear(const DaemonNode& node) {
    for (const Object& pod : node.pods) {
      if (pod.is_deleting()) continue;
      if (node.node) {
        remove_because_of(*node.node, pod);
      } else if (types::core_v1::Pod(pod).spec().node_name().empty() && has_room_to_remove()) {
        // One that was scheduled to a missing Node is left to the Pod garbage collector.
        deletions_.require_absent(resources::nodes(), Key("", node.name));
        remove(pod);
      }
    }
  }

  // Gives false while the Pod has to stay.
  bool remove_finished(const Object& pod, std::string_view node) {
    const bool has_failed = types::core_v1::Pod(pod).status().phase() == "Failed";
    if (!has_room_to_remove() || (has_failed && !backoff_.allows_deleting(pod, node, report_))) {
      return false;
    }
    remove(pod);
    const std::string found = fmt::format("daemon pod {} on node {}", pod.key().text(), node);
    if (has_failed) {
      report_.warn(set_, "FailedDaemonPod",
                   fmt::format("Found failed {}, will try to kill it", found));
    } else {
      report_.note(set_, "SucceededDaemonPod",
                   fmt::format("Found succeeded {}, will try to delete it", found));
    }
    return true;
  }

  void wait_for(const DaemonNode* node) {
    if (node == nullptr) return;
    report_.waiting_for(fmt::format("the new Pod on Node {} to be available", node->name));
  }

  void update_in_place(const std::vector<DaemonNode>& nodes) {
    std::int64_t room = strategy_.unavailable;
    std::vector<const Object*> outdated;
    const DaemonNode* awaited = nullptr;
    for (const DaemonNode& node : nodes) {
      const Pair pair = pair_on(node);
      if (is_available(pair.outdated) && pair.updated == nullptr) {
        outdated.push_back(pair.outdated);
      } else if (!is_available(pair.updated)) {
        --room;
        awaited = &node;
        // Replacing a Pod that is not available costs nothing.
        if (pair.outdated != nullptr) remove(*pair.outdated);
      }
    }
    for (const Object* pod : outdated) {
      if (room-- > 0) remove(*pod);
    }
    wait_for(awaited);
  }

  void update_with_surge(const std::vector<DaemonNode>& nodes) {
    std::int64_t room = strategy_.surge;
    std::int64_t spare = -strategy_.desired;
    std::vector<const DaemonNode*> outdated;
    std::vector<const DaemonNode*> misscheduled;
    const DaemonNode* awaited = nullptr;
    for (const DaemonNode& node : nodes) {
      if (!node.node) continue;
      const Pair pair = pair_on(node);
      const bool serves = is_available(pair.outdated != nullptr ? pair.outdated : pair.updated);
      if (serves) ++spare;
      if (pair.outdated == nullptr) continue;
      if (pair.updated != nullptr) {
        --room;
        awaited = &node;
      } else if (node.fit != Fit::wanted) {
        if (serves) misscheduled.push_back(&node);
        if (!serves) remove(*pair.outdated);
      } else if (std::ranges::any_of(node.pods, has_finished)) {
        // Its new Pod has failed, and is kept until the backoff is over.
        --room;
      } else if (serves) {
        outdated.push_back(&node);
      } else {
        create(node);
      }
    }
    for (const DaemonNode* node : outdated) {
      if (room-- > 0) create(*node);
    }
    // An old Pod that can have no successor on its Node goes once enough others are available.
    for (const DaemonNode* node : misscheduled) {
      if (spare-- > 0) remove_because_of(*node->node, *pair_on(*node).outdated);
    }
    wait_for(awaited);
  }

  const Object& set_;
  const View& view_;
  const Placement& placement_;
  const TemplateLabels& labels_;
  DaemonStrategy strategy_;
  Availability availability_;
  FailedPodBackoff backoff_;
  // The names of Nodes.
  std::vector<std::string_view> to_get_pods_;
  Plan deletions_;
  // The status, and all that is no write.
  Plan report_;
};

// Revisions that a Pod still has count towards the limit, but stay.
Plan trim_daemon_history(const Object& set, const std::vector<Object>& pods,
                         const RevisionHistory& history) {
  const std::int64_t limit = DaemonSet(set).spec().revision_history_limit(10);
  if (limit < 0 || std::ssize(history.others) <= limit) return {};
  std::set<std::string_view> in_use;
  for (const Object& pod : pods) in_use.insert(pod.label(kRevisionHashLabel).value_or(""));
  std::vector<Object> unused = history.others;
  std::erase_if(unused, [&](const Object& each) { return in_use.contains(daemon_hash_of(each)); });
  return delete_revisions(set, unused, std::ssize(history.others) - limit);
}

}  // namespace

Result<Plan> reconcile_daemon_set(const Object& set, View& view) {
  if (set.is_deleting()) return Plan();
  const Result<LabelSelector> selector =
      usable_selector(DaemonSet(set).spec().selector().value(), set);
  if (!selector) return refuse_workload(set, "InvalidSelector", "spec.selector", selector.error());
  const Result<Placement> placement = Placement::of(set);
  if (!placement)
    return refuse_workload(set, "FailedPlacement", "spec.template", placement.error());
  RevisionHistory history = revision_history(view, set, *selector, kRevisionHashLabel);
  if (!history.changes.writes().empty()) return std::move(history.changes);
  Claim claim = claim_children(view, set, resources::pods(), *selector, is_staying);
  if (!claim.changes.writes().empty()) return std::move(claim.changes);

  const std::vector<DaemonNode> nodes =
      daemon_nodes(view.list(resources::nodes()), claim.children, *placement);
  const Result<DaemonStrategy> strategy =
      DaemonStrategy::of(set, std::ranges::count(nodes, Fit::wanted, &DaemonNode::fit));
  if (!strategy) {
    return refuse_workload(set, "InvalidStrategy", "spec.updateStrategy", strategy.error());
  }
  const TemplateLabels labels(set, history);
  Plan plan = DaemonSetRun(set, *placement, labels, *strategy, view).decide(nodes);
  plan.finally(wait_for_quota(view, set.ns()))
      .finally(history.renumbering)
      .finally(trim_daemon_history(set, claim.children, history));
  return plan;
}

Controller daemon_set_controller() {
  return {.name = "daemonset",
          .resource = DaemonSet::resource(),
          .reconcile = ObjectReconciler(reconcile_daemon_set),
          .caches = {owned_pod_cache({"metadata.creationTimestamp", "spec.nodeName",
                                      "spec.affinity.nodeAffinity."
                                      "requiredDuringSchedulingIgnoredDuringExecution."
                                      "nodeSelectorTerms.matchFields"}),
                     {.query = {.resource = resources::nodes()},
                      .fields = {"metadata.labels", "spec.taints"}},
                     revision_cache(),
                     quota_cache()}};
}

}  // namespace keelson::controller_manager

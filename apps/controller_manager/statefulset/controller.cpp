#include "apps/controller_manager/statefulset/controller.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "keelson/base/text.h"

#include "apps/controller_manager/statefulset/claims.h"
#include "apps/controller_manager/statefulset/ordinals.h"
#include "apps/controller_manager/statefulset/status.h"
#include "apps/controller_manager/workloads/amount.h"
#include "apps/controller_manager/workloads/ownership.h"
#include "apps/controller_manager/workloads/pod_backoff.h"
#include "apps/controller_manager/workloads/quota.h"

namespace keelson::controller_manager {
namespace {

using types::apps_v1::StatefulSet;

// The most Pods and claims that one run creates or deletes, under the policy Parallel.
constexpr std::size_t kMostOrdinalsInOneRun = 500;
constexpr Duration kLongestOrdinalBackoff = 5min;

// The fields of spec.updateStrategy.
struct StatefulStrategy {
  static Result<StatefulStrategy> of(types::apps_v1::StatefulSetSpec spec) {
    const std::string_view type = spec.update_strategy().type("RollingUpdate");
    if (type == "OnDelete") return StatefulStrategy{.is_rolling = false};
    if (type != "RollingUpdate") return fail("the type {} is not supported", quote(type));
    const auto given = spec.update_strategy().rolling_update();
    StatefulStrategy strategy;
    if (given.exists()) strategy.partition = std::max<std::int64_t>(given.partition(), 0);
    if (!given.max_unavailable().is_null()) {
      KEELSON_TRY(const std::int64_t most,
                  pods_in(given.max_unavailable(), spec.replicas(1), Rounding::down));
      strategy.max_unavailable = std::max<std::int64_t>(most, 1);
    }
    return strategy;
  }

  bool is_rolling = true;
  // So many of the lowest ordinals stay at the current revision.
  std::optional<std::int64_t> partition;
  // The API server keeps this field only under the feature gate MaxUnavailableStatefulSet.
  std::optional<std::int64_t> max_unavailable;
};

// One run for one StatefulSet. Under the policy OrderedReady, each step ends the run as soon as it
// has made a change or has to wait.
class StatefulSetRun {
 public:
  StatefulSetRun(const Object& set, std::vector<Object> pods, const RevisionHistory& history,
                 StatefulStrategy strategy, const View& view)
      : set_(set),
        spec_(StatefulSet(set).spec()),
        view_(view),
        history_(history),
        strategy_(strategy),
        range_(spec_),
        is_ordered_(spec_.pod_management_policy() != "Parallel"),
        all_pods_(std::move(pods)),
        availability_(spec_.min_ready_seconds(), view.time()),
        backoff_(view, set, kLongestOrdinalBackoff) {
    for (const Object& pod : all_pods_) {
      const std::int64_t ordinal = ordinal_of(set, pod).value();
      (range_.contains(ordinal) ? wanted_ : surplus_).emplace(ordinal, pod);
    }
  }

  Plan decide() {
    if (!set_.is_deleting()) {
      if (keep_wanted() && remove_surplus() && strategy_.is_rolling) update();
      release_other_claims();
    }
    // Claims get their owners before their Pods are deleted. New claims come last, so that a quota
    // which refuses some does not hold up the Pods that have theirs.
    Plan plan;
    plan.in_parallel(owners_).in_parallel(pods_).in_parallel(claims_).remember(backoff_.memory());

    Plan report;
    report.replace_status(set_, stateful_set_status(set_, all_pods_, history_, availability_));
    if (const auto delay = availability_.next_change()) report.requeue_after(*delay);
    plan.finally(report).finally(wait_for_quota(view_, set_.ns()));
    if (set_.is_deleting()) return plan;
    plan.finally(history_.renumbering).finally(trim_stateful_history(set_, all_pods_, history_));
    return plan;
  }

 private:
  bool is_available(const Object& pod) {
    return !pod.is_deleting() && is_running_and_ready(pod) && availability_.includes(pod);
  }

  bool is_updated(const Object& pod) const {
    return pod.label(kRevisionHashLabel) == history_.update.name();
  }

  void wait_for(const Object& pod) {
    std::string_view what = is_running_and_ready(pod) ? "available" : "ready";
    if (pod.is_deleting()) what = "gone";
    pods_.waiting_for(fmt::format("Pod {} to be {}", pod.name(), what));
  }

  void remove(const Object& pod) {
    // The cache may not yet show that the set has been scaled up again, or rolled back.
    if (pods_.live_reads().empty()) pods_.require_unchanged(set_);
    pods_.remove(pod).with_events(stateful_pod_events(set_, "Delete", pod.name()));
    // Counting it as terminating now saves a second write of the status.
    if (view_.last_failure()) return;
    *std::ranges::find(all_pods_, pod.key(), &Object::key) =
        pod.with({"metadata", "deletionTimestamp"}, format_timestamp(view_.time()));
  }

  void set_owners(std::int64_t ordinal, const Object& pod) {
    set_claim_owners(set_, pod, !range_.contains(ordinal), ClaimEdits::all, view_, owners_);
    has_right_owners_.insert(ordinal);
  }

  // A set that is stuck on one Pod must still honour a policy that has changed to Retain.
  void release_other_claims() {
    for (const auto* pods : {&wanted_, &surplus_}) {
      for (const auto& [ordinal, pod] : *pods) {
        if (has_right_owners_.contains(ordinal)) continue;
        set_claim_owners(set_, pod, pods == &surplus_, ClaimEdits::release, view_, owners_);
      }
    }
  }

  // Gives whether the run may go on.
  bool keep_wanted() {
    for (std::int64_t ordinal = range_.first; ordinal < range_.end; ++ordinal) {
      const auto found = wanted_.find(ordinal);
      if (found == wanted_.end()) create(ordinal);
      const bool is_well = found != wanted_.end() && keep(ordinal, found->second);
      if (is_ordered_ && !is_well) return false;
      if (pods_.writes().size() + claims_.writes().size() >= kMostOrdinalsInOneRun) return false;
    }
    return true;
  }

  void create(std::int64_t ordinal) {
    const std::string name = pod_name_of(set_, ordinal);
    if (view_.get(resources::pods(), set_.ns(), name)) {
      pods_.waiting_for(fmt::format("Pod {}, which is not its own, to be gone", name));
      return;
    }
    if (!create_claims(set_, name, view_, claims_)) return;
    const Object& current = current_revision(set_, history_);
    const bool stays_behind = &current != &history_.update && ordinal - range_.first < kept_back();
    const Value pod_template = stays_behind ? template_of(current) : spec_.template_().value();
    pods_
        .create(stateful_pod(set_, pod_template, (stays_behind ? current : history_.update).name(),
                             ordinal))
        .with_events(stateful_pod_events(set_, "Create", name));
  }

  // How many of the lowest ordinals return at the current revision. Without a partition, they are
  // as many as the rollout has not reached.
  std::int64_t kept_back() {
    if (!strategy_.is_rolling) return 0;
    if (strategy_.partition) return *strategy_.partition;
    if (!not_reached_) {
      const std::string_view current = current_revision(set_, history_).name();
      not_reached_ = std::ranges::count_if(wanted_ | std::views::values, [&](const Object& pod) {
        return !pod.is_deleting() && pod.label(kRevisionHashLabel) == current;
      });
    }
    return *not_reached_;
  }

  // Gives whether the Pod is available.
  bool keep(std::int64_t ordinal, const Object& pod) {
    if (has_finished(pod)) {
      if (pod.is_deleting()) {
        wait_for(pod);
      } else if (!was_failed_by_kubelet(pod) || backoff_.allows_deleting(pod, pod.name(), pods_)) {
        remove(pod);
      }
      return false;
    }
    // The scheduler would wait for ever for a claim that has since been deleted.
    const bool is_pending = types::core_v1::Pod(pod).status().phase() == "Pending";
    if (is_pending && !pod.is_deleting()) create_claims(set_, pod.name(), view_, claims_);
    const bool is_well = is_available(pod);
    if (is_well || is_pending || !is_ordered_) set_owners(ordinal, pod);
    if (!is_well && is_ordered_) {
      wait_for(pod);
      say_if_stuck(ordinal, pod);
    } else if (!has_identity(pod) && !pod.is_deleting()) {
      pods_.update(pod, with_identity(pod, ordinal))
          .with_events(stateful_pod_events(set_, "Update", pod.name()));
    }
    return is_well;
  }

  // An ordered set never replaces a Pod that is not ready, even once its template has been mended.
  void say_if_stuck(std::int64_t ordinal, const Object& pod) {
    const bool is_abandoned =
        strategy_.is_rolling && !pod.is_deleting() && !is_ready(pod) && !is_updated(pod) &&
        pod.label(kRevisionHashLabel) != current_revision(set_, history_).name() &&
        ordinal - range_.first >= strategy_.partition.value_or(0);
    if (!is_abandoned) return;
    pods_.warn(set_, "RolloutBlocked",
               fmt::format("Pod {} is from an abandoned revision and is not ready, so the rollout "
                           "waits: delete the Pod to replace it",
                           pod.name()));
  }

  // Gives whether the run may go on.
  bool remove_surplus() {
    for (const auto& [ordinal, pod] : surplus_) set_owners(ordinal, pod);
    // The highest goes first, unless both it and a lower one are unavailable. One that has finished
    // will never be available, so nothing waits for it.
    const auto is_awaited = [&](const Object& pod) {
      return !is_available(pod) && !has_finished(pod);
    };
    const auto first_unavailable =
        std::ranges::find_if(surplus_, [&](const auto& entry) { return is_awaited(entry.second); });
    for (const auto& [ordinal, pod] : surplus_ | std::views::reverse) {
      if (pod.is_deleting()) {
        wait_for(pod);
      } else if (is_ordered_ && is_awaited(pod) && first_unavailable->first != ordinal) {
        wait_for(first_unavailable->second);
      } else {
        remove(pod);
      }
      if (is_ordered_ || pods_.writes().size() >= kMostOrdinalsInOneRun) return false;
    }
    return true;
  }

  // Replaces outdated Pods from the highest ordinal down.
  void update() {
    std::int64_t allowed = 1;
    if (strategy_.max_unavailable) {
      const std::int64_t available = std::ranges::count_if(
          wanted_, [&](const auto& entry) { return is_available(entry.second); });
      allowed = *strategy_.max_unavailable - (range_.end - range_.first - available);
    }
    const std::int64_t lowest = range_.first + strategy_.partition.value_or(0);
    for (std::int64_t ordinal = range_.end - 1; ordinal >= lowest && allowed > 0; --ordinal) {
      const auto found = wanted_.find(ordinal);
      const Object* pod = found != wanted_.end() ? &found->second : nullptr;
      if (pod != nullptr && is_active(*pod) && !is_updated(*pod)) {
        remove(*pod);
        --allowed;
      } else if (!strategy_.max_unavailable && (pod == nullptr || !is_available(*pod))) {
        if (pod != nullptr) wait_for(*pod);
        return;
      }
    }
  }

  const Object& set_;
  types::apps_v1::StatefulSetSpec spec_;
  const View& view_;
  const RevisionHistory& history_;
  StatefulStrategy strategy_;
  OrdinalRange range_;
  bool is_ordered_;
  std::vector<Object> all_pods_;
  // By ordinal.
  std::map<std::int64_t, Object> wanted_;
  std::map<std::int64_t, Object> surplus_;
  std::set<std::int64_t> has_right_owners_;
  std::optional<std::int64_t> not_reached_;
  Availability availability_;
  FailedPodBackoff backoff_;
  // Three groups of writes: to claims' owner references, to Pods, and new claims.
  Plan owners_;
  Plan pods_;
  Plan claims_;
};

bool has_ordinal(const Object& set, const Object& pod) { return ordinal_of(set, pod).has_value(); }

}  // namespace

Result<Plan> reconcile_stateful_set(const Object& set, View& view) {
  const auto spec = StatefulSet(set).spec();
  const Result<LabelSelector> selector = usable_selector(spec.selector().value(), set);
  if (!selector) return refuse_workload(set, "InvalidSelector", "spec.selector", selector.error());
  const Result<StatefulStrategy> strategy = StatefulStrategy::of(spec);
  if (!strategy) {
    return refuse_workload(set, "InvalidStrategy", "spec.updateStrategy", strategy.error());
  }
  RevisionHistory history = revision_history(view, set, *selector, "controller.kubernetes.io/hash");
  if (!history.changes.writes().empty()) return std::move(history.changes);
  Claim claim = claim_children(view, set, resources::pods(), *selector, is_staying, has_ordinal);
  if (!claim.changes.writes().empty()) return std::move(claim.changes);
  return StatefulSetRun(set, std::move(claim.children), history, *strategy, view).decide();
}

Controller stateful_set_controller() {
  return {.name = "statefulset",
          .resource = StatefulSet::resource(),
          .reconcile = ObjectReconciler(reconcile_stateful_set),
          .caches = {owned_pod_cache({}), revision_cache(), claim_cache(), quota_cache()}};
}

}  // namespace keelson::controller_manager

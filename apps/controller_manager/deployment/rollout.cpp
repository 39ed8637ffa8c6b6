#include "apps/controller_manager/deployment/rollout.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "keelson/base/text.h"
#include "keelson/types/apps_v1.h"

#include "apps/controller_manager/deployment/names.h"
#include "apps/controller_manager/workloads/amount.h"

namespace keelson::controller_manager {
namespace {

// What a ReplicaSet would gain by keeping the share that it had when it was last scaled.
std::int64_t gain_of(const ScaledSet& set, std::int64_t total, std::int64_t pods_before) {
  if (total == 0) return -set.size;
  std::int64_t total_before = set.annotated(kMaxReplicasAnnotation).value_or(0);
  if (total_before == 0) total_before = pods_before;
  if (total_before == 0) return 0;
  const double share = static_cast<double>(set.size) * static_cast<double>(total);
  return std::llround(share / static_cast<double>(total_before)) - set.size;
}

// The largest is served first, and takes what rounding leaves. Of two that are as large, the newer
// grows first and the older shrinks first.
void share_out(std::vector<ScaledSet*> sets, std::int64_t total, std::int64_t pods_before) {
  std::int64_t left = total;
  for (const ScaledSet* set : sets) left -= set->size;
  const bool grows = left > 0;
  std::ranges::sort(sets, {}, [](const ScaledSet* set) {
    return std::tuple(set->object.metadata()["creationTimestamp"].as_string(), set->object.name());
  });
  if (grows) std::ranges::reverse(sets);
  std::ranges::stable_sort(sets, std::greater(), &ScaledSet::size);
  for (ScaledSet* set : sets) {
    set->is_rescaled = true;
    if (left == 0) continue;
    const std::int64_t fair = gain_of(*set, total, pods_before);
    const std::int64_t gain = grows ? std::min(fair, left) : std::max(fair, left);
    set->size += gain;
    left -= gain;
  }
  sets.front()->size = std::max<std::int64_t>(sets.front()->size + left, 0);
}

}  // namespace

Result<RolloutBounds> RolloutBounds::of(const Object& deployment) {
  const auto spec = types::apps_v1::Deployment(deployment).spec();
  const std::string_view type = spec.strategy().type("RollingUpdate");
  RolloutBounds bounds{.is_rolling = type == "RollingUpdate",
                       .replicas = std::max<std::int64_t>(spec.replicas(1), 0)};
  if (type == "Recreate") return bounds;
  if (!bounds.is_rolling) return fail("the type {} is not supported", quote(type));
  const auto given = spec.strategy().rolling_update();
  KEELSON_TRY(bounds.surge, pods_in(given.max_surge(), bounds.replicas, Rounding::up));
  KEELSON_TRY(bounds.unavailable,
              pods_in(given.max_unavailable(), bounds.replicas, Rounding::down));
  // Rounding may leave no room at all, and then nothing could ever move.
  if (bounds.surge == 0 && bounds.unavailable == 0) bounds.unavailable = 1;
  bounds.unavailable = std::min(bounds.unavailable, bounds.replicas);
  return bounds;
}

ScaledSet::ScaledSet(Object set) : object(std::move(set)), size(size_as_read()) {}

std::int64_t ScaledSet::size_as_read() const {
  return types::apps_v1::ReplicaSet(object).spec().replicas(1);
}

std::int64_t ScaledSet::available() const {
  return types::apps_v1::ReplicaSet(object).status().available_replicas();
}

std::optional<std::int64_t> ScaledSet::annotated(std::string_view annotation) const {
  const std::int64_t count = parse_integer(object.annotation(annotation).value_or("")).value_or(-1);
  return count >= 0 && std::in_range<std::int32_t>(count) ? std::optional(count) : std::nullopt;
}

std::vector<ScaledSet*> Rollout::all() {
  std::vector<ScaledSet*> sets;
  for (ScaledSet& set : old) sets.push_back(&set);
  if (latest) sets.push_back(&*latest);
  return sets;
}

std::vector<const ScaledSet*> Rollout::all() const {
  std::vector<const ScaledSet*> sets;
  for (const ScaledSet& set : old) sets.push_back(&set);
  if (latest) sets.push_back(&*latest);
  return sets;
}

std::int64_t Rollout::total_size() const {
  std::int64_t total = latest ? latest->size : 0;
  for (const ScaledSet& set : old) total += set.size;
  return total;
}

bool Rollout::has_resized() const {
  return std::ranges::any_of(all(),
                             [](const ScaledSet* set) { return set->size != set->size_as_read(); });
}

bool Rollout::was_scaled() const {
  return std::ranges::any_of(all(), [&](const ScaledSet* set) {
    return set->size > 0 &&
           set->annotated(kDesiredReplicasAnnotation).value_or(bounds.replicas) != bounds.replicas;
  });
}

void Rollout::scale(std::int64_t pods_before) {
  std::vector<ScaledSet*> active = all();
  if (active.empty()) return;
  ScaledSet* newest = active.back();
  std::erase_if(active, [](const ScaledSet* set) { return set->size == 0; });
  if (active.size() <= 1) {
    (active.empty() ? newest : active.front())->size = bounds.replicas;
  } else if (latest && latest->size == bounds.replicas && latest->available() == bounds.replicas &&
             latest->annotated(kDesiredReplicasAnnotation) == bounds.replicas) {
    for (ScaledSet& set : old) set.size = 0;
  } else if (bounds.is_rolling) {
    share_out(std::move(active), bounds.replicas > 0 ? bounds.most() : 0, pods_before);
  }
}

void Rollout::grow_new() {
  const std::int64_t room = std::max<std::int64_t>(bounds.most() - total_size(), 0);
  latest->size = std::min(latest->size + room, bounds.replicas);
}

void Rollout::shrink_old() {
  // A status that still counts Pods which are about to go cannot tell how many may follow them.
  const auto is_shrinking = [](const ScaledSet& set) {
    return set.size > 0 && set.available() > set.size;
  };
  if (std::ranges::any_of(old, is_shrinking)) return;

  // New Pods that are not available yet may never be, so they earn the old ones no leave.
  std::int64_t spare = std::min(latest->available(), latest->size) - bounds.least_available();
  for (const ScaledSet& set : old) spare += set.size;
  const auto take_from = [&](ScaledSet& set, std::int64_t most) {
    const std::int64_t taken = std::max<std::int64_t>(std::min(spare, most), 0);
    set.size -= taken;
    spare -= taken;
  };
  // Pods that are not available go first, as that costs nothing. What is spare after those is all
  // available.
  for (ScaledSet& set : old) take_from(set, set.size - set.available());
  for (ScaledSet& set : old) take_from(set, set.size);
}

}  // namespace keelson::controller_manager

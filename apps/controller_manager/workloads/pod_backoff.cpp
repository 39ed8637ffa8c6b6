#include "apps/controller_manager/workloads/pod_backoff.h"

#include <algorithm>

#include "keelson/types/core_v1.h"

#include "apps/controller_manager/workloads/pod_state.h"

namespace keelson::controller_manager {
namespace {

constexpr Duration kFirstWait = 1s;
constexpr Duration kLongestReplacementWait = 5min;
// A replacement that is rejected was made no later than this after its wait.
constexpr Duration kSameStreak = 1min;

}  // namespace

std::vector<Timestamp> replacements_held_until(const std::vector<Object>& pods, Timestamp now) {
  std::vector<Timestamp> births;
  for (const Object& pod : pods) {
    if (!was_failed_by_kubelet(pod)) continue;
    const auto created = parse_timestamp(types::core_v1::Pod(pod).metadata().creation_timestamp());
    if (created) births.push_back(*created);
  }
  std::ranges::sort(births);
  std::vector<Timestamp> held;
  Duration wait = kFirstWait;
  for (std::size_t at = 0; at < births.size(); ++at) {
    // Pods that were made in the same second are one attempt.
    if (at > 0 && births[at] > births[at - 1]) {
      const bool goes_on = births[at] - births[at - 1] <= wait + kSameStreak;
      wait = goes_on ? std::min(2 * wait, kLongestReplacementWait) : kFirstWait;
    }
    if (births[at] + wait > now) held.push_back(births[at] + wait);
  }
  std::ranges::sort(held);
  return held;
}

FailedPodBackoff::FailedPodBackoff(const View& view, const Object& owner, Duration longest)
    : owner_(fmt::format("{} {}", owner.uid(), owner.metadata()["generation"].as_integer())),
      now_(view.time()),
      longest_(longest) {
  const Value memory = view.remembered();
  for (const auto& [place, times] : memory[owner_].members()) {
    const Last last{Timestamp(Duration(times[0].as_integer())), Duration(times[1].as_integer())};
    if (now_ - last.deleted < 2 * longest_) places_.emplace(place.as_string(), last);
  }
}

bool FailedPodBackoff::allows_deleting(const Object& pod, std::string_view place, Plan& plan) {
  const auto [at, is_first] = places_.try_emplace(std::string(place), Last{now_, kFirstWait});
  if (is_first) return true;
  Last& last = at->second;
  if (const Timestamp until = last.deleted + last.wait; now_ < until) {
    plan.requeue_after(until - now_)
        .waiting_for(fmt::format("the backoff for the failed Pod {} to end at {}", pod.name(),
                                 format_timestamp(until)));
    return false;
  }
  last = {now_, std::min(2 * last.wait, longest_)};
  return true;
}

Value FailedPodBackoff::memory() const {
  if (places_.empty()) return {};
  std::vector<Member> places;
  for (const auto& [place, last] : places_) {
    places.push_back(
        {place, Value::array({last.deleted.time_since_epoch().count(), last.wait.count()})});
  }
  return Value::map({{owner_, Value::map(std::move(places))}});
}

}  // namespace keelson::controller_manager

#include "apps/controller_manager/workloads/pod_backoff.h"

#include <algorithm>

#include "keelson/types/core_v1.h"

#include "apps/controller_manager/workloads/pod_state.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager {
namespace {

constexpr Duration kFirstWait = 1s;
constexpr Duration kLongestReplacementWait = 5min;
// A replacement that is rejected was made no later than this after its wait.
constexpr Duration kSameStreak = 1min;
// A Pod that fails later than this after its creation is in no tight loop.
constexpr Duration kShortestLife = 10s;

// When it was created, if its kubelet failed it soon after that.
std::optional<Timestamp> birth_of_rejected(const Object& object) {
  if (!was_failed_by_kubelet(object)) return std::nullopt;
  const types::core_v1::Pod pod(object);
  const std::optional<Timestamp> birth = time_in(pod.metadata().creation_timestamp());
  for (const auto condition : pod.status().conditions()) {
    if (!birth || condition.type() != "Ready") continue;
    if (time_in(condition.last_transition_time()) > *birth + kShortestLife) return std::nullopt;
  }
  return birth;
}

}  // namespace

std::vector<Timestamp> replacements_held_until(const std::vector<Object>& pods, Timestamp now) {
  std::vector<Timestamp> births;
  for (const Object& pod : pods) {
    if (const auto birth = birth_of_rejected(pod)) births.push_back(*birth);
  }
  std::ranges::sort(births);
  std::vector<Timestamp> held;
  Duration wait = kFirstWait;
  Timestamp attempt = births.empty() ? now : births.front();
  for (const Timestamp birth : births) {
    // A Pod that was made before the wait was over replaced none, so it is a part of that attempt.
    if (birth >= attempt + wait) {
      const bool goes_on = birth <= attempt + wait + kSameStreak;
      wait = goes_on ? std::min(2 * wait, kLongestReplacementWait) : kFirstWait;
      attempt = birth;
    }
    if (birth + wait > now) held.push_back(birth + wait);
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

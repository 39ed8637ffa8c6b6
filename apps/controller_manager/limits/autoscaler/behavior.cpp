#include "apps/controller_manager/limits/autoscaler/behavior.h"

#include <algorithm>
#include <cmath>

#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager::limits {
namespace {

using types::autoscaling_v2::HPAScalingRules;
using HistoryEntry = ScalingHistory::Entry;

// The most that the API server accepts.
constexpr Duration kLongestWindow = 1h;
constexpr Duration kLongestPolicyPeriod = 30min;

std::vector<HistoryEntry> entries_in(const Value& numbers) {
  std::vector<HistoryEntry> entries;
  for (std::size_t at = 0; at + 1 < numbers.size(); at += 2)
    entries.push_back(
        {Timestamp(Duration(numbers[at].as_integer())), numbers[at + 1].as_integer()});
  return entries;
}

Value numbers_of(const std::vector<HistoryEntry>& entries) {
  std::vector<Value> numbers;
  for (const HistoryEntry& entry : entries) {
    numbers.emplace_back(entry.time.time_since_epoch().count());
    numbers.emplace_back(entry.replicas);
  }
  return Value::array(std::move(numbers));
}

void append_entry(std::vector<HistoryEntry>& entries, HistoryEntry entry, Duration kept_for) {
  std::erase_if(entries, [&](const HistoryEntry& old) { return old.time < entry.time - kept_for; });
  entries.push_back(entry);
}

// The lowest and the highest of the recommendations within the window, with the present one.
std::pair<std::int64_t, std::int64_t> recent_range(const Restraint::Inputs& inputs,
                                                   const ScalingHistory& history, Duration window) {
  std::pair range(inputs.recommended, inputs.recommended);
  const auto include = [&](const HistoryEntry& entry) {
    if (entry.time <= inputs.now - window) return;
    range = {std::min(range.first, entry.replicas), std::max(range.second, entry.replicas)};
  };
  std::ranges::for_each(history.recommendations, include);
  if (history.seed) include(*history.seed);
  return range;
}

std::int64_t stabilized(const Restraint::Inputs& inputs, const ScalingHistory& history) {
  const auto behavior = inputs.spec.behavior();
  const auto window_of = [](HPAScalingRules rules, Duration otherwise) -> Duration {
    if (!rules.has_stabilization_window_seconds()) return otherwise;
    return std::chrono::seconds(rules.stabilization_window_seconds());
  };
  const std::int64_t highest =
      recent_range(inputs, history, window_of(behavior.scale_down(), inputs.default_window)).second;
  if (!behavior.exists()) return highest;
  const std::int64_t lowest =
      recent_range(inputs, history, window_of(behavior.scale_up(), 0s)).first;
  return std::clamp(inputs.current, lowest, highest);
}

// How many replicas the policies allow to be added (`sign` is 1) or removed (-1) now. Nothing when
// there is no policy.
std::optional<std::int64_t> allowed_step(HPAScalingRules rules, int sign,
                                         const Restraint::Inputs& inputs,
                                         const ScalingHistory& history) {
  if (rules.select_policy() == "Disabled") return 0;
  std::vector<std::int64_t> steps;
  for (const auto policy : rules.policies()) {
    const Timestamp start = inputs.now - std::chrono::seconds(policy.period_seconds());
    if (sign < 0 && history.inherited_change > start) {
      steps.push_back(0);
      continue;
    }
    std::int64_t at_start = inputs.current;
    for (const HistoryEntry& change : history.changes) {
      if (change.time > start) at_start -= change.replicas;
    }
    std::int64_t furthest = at_start + (sign * policy.value());
    if (policy.type() == "Percent") {
      const double scaled =
          static_cast<double>(at_start) * (1 + (static_cast<double>(sign * policy.value()) / 100));
      furthest = static_cast<std::int64_t>(sign > 0 ? std::ceil(scaled) : scaled);
    }
    steps.push_back(std::max<std::int64_t>(sign * (furthest - inputs.current), 0));
  }
  if (steps.empty()) return std::nullopt;
  return rules.select_policy() == "Min" ? std::ranges::min(steps) : std::ranges::max(steps);
}

}  // namespace

ScalingHistory ScalingHistory::starting(types::autoscaling_v2::HorizontalPodAutoscalerStatus status,
                                        Entry seed) {
  ScalingHistory history{.seed = seed};
  if (status.desired_replicas() > seed.replicas) {
    // The process before may have ended between scaling down and saying so.
    history.inherited_change = seed.time;
  } else if (const std::optional<Timestamp> last = time_in(status.last_scale_time())) {
    // The status has whole seconds, from another machine's clock.
    history.inherited_change = std::min(seconds_after(*last, 1), seed.time);
  }
  return history;
}

ScalingHistory ScalingHistory::from(const Value& memory) {
  ScalingHistory history{.recommendations = entries_in(memory["recommendations"]),
                         .changes = entries_in(memory["changes"])};
  for (const Entry& entry : entries_in(memory["seed"])) history.seed = entry;
  if (const Value& time = memory["inherited"]; !time.is_null())
    history.inherited_change = Timestamp(Duration(time.as_integer()));
  return history;
}

Value ScalingHistory::value() const {
  const Value inherited =
      inherited_change ? Value(inherited_change->time_since_epoch().count()) : Value();
  return Value::map({{"changes", numbers_of(changes)},
                     {"inherited", inherited},
                     {"recommendations", numbers_of(recommendations)},
                     {"seed", seed ? numbers_of({*seed}) : Value()}});
}

void ScalingHistory::add_recommendation(Entry entry, Duration default_window) {
  // A window that reaches an earlier entry of this size also reaches this one.
  std::erase_if(recommendations, [&](const Entry& old) { return old.replicas == entry.replicas; });
  append_entry(recommendations, entry, std::max(kLongestWindow, default_window));
}

void ScalingHistory::add_change(Entry entry) { append_entry(changes, entry, kLongestPolicyPeriod); }

Restraint Restraint::of(const Inputs& inputs, const ScalingHistory& history) {
  const auto behavior = inputs.spec.behavior();
  const std::int64_t current = inputs.current;
  Restraint result{.replicas = stabilized(inputs, history)};
  if (result.replicas != inputs.recommended) {
    result.stabilization =
        result.replicas > inputs.recommended ? "ScaleDownStabilized" : "ScaleUpStabilized";
  }

  // Without a `behavior`, each run may double the size, or raise it to 4.
  const std::optional<std::int64_t> up = behavior.exists()
                                             ? allowed_step(behavior.scale_up(), 1, inputs, history)
                                             : std::max(current, 4 - current);
  const std::optional<std::int64_t> down = allowed_step(behavior.scale_down(), -1, inputs, history);
  const std::int64_t most = inputs.spec.max_replicas();
  const std::int64_t least = inputs.spec.min_replicas(1);
  const std::int64_t ceiling = up ? std::min(current + *up, most) : most;
  const std::int64_t floor = down ? std::max(current - *down, least) : least;
  if (result.replicas > ceiling) {
    result.replicas = ceiling;
    result.limit = ceiling == most ? "TooManyReplicas" : "ScaleUpLimit";
  } else if (result.replicas < floor) {
    result.replicas = floor;
    result.limit = floor == least ? "TooFewReplicas" : "ScaleDownLimit";
  }
  return result;
}

}  // namespace keelson::controller_manager::limits

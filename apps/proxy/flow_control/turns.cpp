#include "apps/proxy/flow_control/turns.h"

#include <algorithm>
#include <optional>

namespace keelson::proxy::flow_control {
namespace {

constexpr Duration kTurn = 100us;
constexpr Duration kLongestTurn = 5ms;
// An allowance is one part in this many of the thread's time, and can be saved up to a burst.
constexpr int kAllowanceDivisor = 100;
constexpr Duration kLevelBurst = 300us;
constexpr Duration kNodeBurst = 10ms;

bool take_from_allowance(Instant& used_until, Duration cost, Duration burst) {
  const Instant present = now();
  const Instant next = std::max(used_until, present) + (cost * kAllowanceDivisor);
  if (next > present + (burst * kAllowanceDivisor)) return false;
  used_until = next;
  return true;
}

}  // namespace

class Turns::Waiter {
 public:
  Waiter(Turns* turns, const Flow& flow, Duration step_cost)
      : cost(step_cost), turns_(turns), level_(flow.level) {
    // Neither a level nor a flow earns credit while it does not wait.
    if (level_->waiters_.empty()) {
      level_->served_ = std::max(level_->served_, turns->level_clock_);
      turns->levels_.push_back(level_);
    }
    Duration& due = level_->flows_due_[flow.hash % level_->flows_due_.size()];
    due = std::max(due, level_->flow_clock_);
    place_ = level_->waiters_.emplace(due, this);
    due += cost;
  }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { leave(); }

  void leave() {
    if (!place_) return;
    level_->waiters_.erase(*std::exchange(place_, std::nullopt));
    if (level_->waiters_.empty()) std::erase(turns_->levels_, level_);
  }

  Duration cost;
  Signal woken;

 private:
  Turns* turns_;
  std::shared_ptr<Level> level_;
  std::optional<std::multimap<Duration, Waiter*>::iterator> place_;
};

bool Turns::try_take(const Flow& flow, Duration cost) {
  if (flow.is_node) {
    auto& allowances = node_allowances_used_until_;
    return take_from_allowance(allowances[flow.hash % allowances.size()], cost, kNodeBurst);
  }
  return flow.level->waiters_.empty() &&
         take_from_allowance(flow.level->allowance_used_until_, cost, kLevelBurst);
}

Task<> Turns::take(Flow flow, Duration cost) {
  if (try_take(flow, cost)) co_return;
  Waiter waiter(this, flow, cost);
  if (handing_out_.size() == 0) handing_out_.spawn(hand_out());
  co_await waiter.woken.wait();
}

Task<> Turns::hand_out() {
  Duration turn = kTurn;
  while (!levels_.empty()) {
    for (Duration given{}; given < turn && !levels_.empty();) given += wake_next();
    // The first yield runs those steps, and reads what has arrived meanwhile. The second lets that
    // run to its end before the next turn begins.
    co_await yield();
    const Instant began = now();
    co_await yield();
    // Turns grow when the thread has much other work, such as handshakes, which would otherwise
    // starve them.
    turn = std::clamp((now() - began) / 4, kTurn, kLongestTurn);
  }
}

Duration Turns::wake_next() {
  Level& level = **std::ranges::min_element(
      levels_, {}, [](const std::shared_ptr<Level>& each) { return each->served_; });
  const auto [due, waiter] = *level.waiters_.begin();
  level_clock_ = level.served_;
  level.served_ +=
      to_seconds(waiter->cost) / static_cast<double>(std::max<std::int64_t>(level.shares, 1));
  level.flow_clock_ = due;
  waiter->leave();
  waiter->woken.notify();
  return waiter->cost;
}

}  // namespace keelson::proxy::flow_control

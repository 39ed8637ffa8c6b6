#pragma once

#include <array>
#include <map>
#include <memory>
#include <vector>

#include "keelson/async/scope.h"

namespace keelson::proxy::flow_control {

// Shares out one serving thread's time. Seats cannot: a read from the cache waits for nothing, so
// a level with a few dozen seats can keep the thread busy, and a Node's request would wait behind
// all of them at each of its steps.
//
// So each step of a request states its rough cost. Callers who ask little run at once. The others
// take turns of a tenth of a millisecond, by their levels' shares and then by flow, and the
// thread's sockets are served between any two turns. One loop.
class Turns {
  class Waiter;

 public:
  using OneLoop = void;

  // One priority level's part.
  class Level {
   public:
    std::int64_t shares = 1;

   private:
    friend Turns;

    // By the time on `flow_clock_` at which each is due.
    std::multimap<Duration, Waiter*> waiters_;
    Duration flow_clock_{};
    // When the next step of a flow is due, by the flow's hash.
    std::array<Duration, 256> flows_due_{};
    // The time that the level has had, divided by its shares.
    double served_ = 0;
    Instant allowance_used_until_;
  };

  struct Flow {
    std::shared_ptr<Level> level;
    std::uint64_t hash = 0;
    // Each Node has an allowance of its own, so that thousands can start at once. Other callers
    // share their level's, or a tenant with many accounts could go round its turns.
    bool is_node = false;
  };

  // Ends when the step may run. This object must outlive the task.
  Task<> take(Flow flow, Duration cost);
  // Takes it from the caller's allowance, if that has enough.
  bool try_take(const Flow& flow, Duration cost);

 private:
  Task<> hand_out();
  // Returns the step's cost.
  Duration wake_next();

  // Those that have waiters.
  std::vector<std::shared_ptr<Level>> levels_;
  double level_clock_ = 0;
  // By the flow's hash.
  std::array<Instant, 4096> node_allowances_used_until_{};
  Scope handing_out_;
};

}  // namespace keelson::proxy::flow_control

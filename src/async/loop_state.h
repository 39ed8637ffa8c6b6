#pragma once

#include <ev.h>

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "keelson/async/loop.h"
#include "keelson/async/threads.h"

namespace keelson::detail {

class Inbox {
 public:
  explicit Inbox(struct ev_loop* events);

  void post(Job job);
  // Called by the loop as it ends.
  void close();
  // Runs what has been posted. Only the loop may call it.
  void drain();

 private:
  std::mutex mutex_;
  struct ev_loop* events_;
  ev_async wake_{};
  std::vector<Job> jobs_;
};

class LoopState {
 public:
  explicit LoopState(Loop::Time time);
  LoopState(const LoopState&) = delete;
  LoopState& operator=(const LoopState&) = delete;
  ~LoopState();

  static LoopState* find_current();
  static LoopState& current();
  static void wake(Wait& wait);

  void suspend(Wait& wait, std::coroutine_handle<> waiting);
  void cancel_timer(Wait& wait);
  void run_until_empty(const Scope& scope);
  Instant now() const;
  bool is_simulated() const { return simulated_now_.has_value(); }

  void coalesce_io(Duration interval) { coalescing_interval_ = interval; }

  struct ev_loop* events() const { return events_; }
  const std::shared_ptr<Inbox>& inbox() const { return inbox_; }
  // The spawned task that is running now, however deep in its calls.
  const void* running_root() const { return running_root_; }
  void set_running_root(const void* root) { running_root_ = root; }

 private:
  void resume_ready();
  void poll();
  void block();
  void expire_timers();

  struct ev_loop* events_;
  ev_timer alarm_{};
  std::shared_ptr<Inbox> inbox_;
  Link ready_;
  Link yielded_;
  // Timers of one instant fire in the order in which they were set.
  std::map<std::pair<Instant, std::uint64_t>, Wait*> timers_;
  std::uint64_t timers_set_ = 0;
  std::optional<Instant> simulated_now_;
  const void* running_root_ = nullptr;
  Duration coalescing_interval_{};
  // When the last wait of two such intervals ended.
  Instant busy_since_ = std::chrono::steady_clock::now();
};

}  // namespace keelson::detail

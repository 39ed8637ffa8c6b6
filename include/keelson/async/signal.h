#pragma once

#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "keelson/async/task.h"
#include "keelson/base/time.h"

// The ways for a task to wait. Each belongs to one loop, and aborts the process if another thread
// wakes it.
namespace keelson {
namespace detail {

class LoopState;

// A place in a circular list, which it leaves when destroyed. A list's head is one too.
class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { leave(); }

  bool alone() const { return next_ == this; }
  Link* next() const { return next_; }
  void leave() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }
  void move_to_end_of(Link& list) {
    leave();
    previous_ = list.previous_;
    next_ = &list;
    previous_->next_ = list.previous_ = this;
  }

 private:
  Link* previous_ = this;
  Link* next_ = this;
};

// One suspension. `co_await` gives true when it was woken, and false when its deadline passed.
class [[nodiscard]] Wait : public Link {
 public:
  Wait(Link* list, Instant deadline) : list_(list), deadline_(deadline) {}
  ~Wait();

  bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> waiting);
  bool await_resume() const { return !expired_; }

 private:
  friend LoopState;

  Link* list_;
  Instant deadline_;
  std::coroutine_handle<> waiting_;
  LoopState* loop_ = nullptr;
  const void* root_ = nullptr;
  // Its place among the loop's timers, or 0.
  std::uint64_t timer_ = 0;
  bool expired_ = false;
};

}  // namespace detail

// The loop's monotonic clock, which may be virtual. Without a loop, the steady clock.
Instant now();

inline detail::Wait sleep_until(Instant time) { return {nullptr, time}; }
inline detail::Wait sleep_for(Duration duration) { return {nullptr, now() + duration}; }
// Suspends the task, so that the loop can serve its other tasks and sockets first.
inline detail::Wait yield() { return {nullptr, Instant::min()}; }

// Like a condition variable, for the tasks of one loop. notify() wakes the tasks that are waiting
// at that moment and is not remembered, so keep the state beside it and wait in a loop: `while
// (queue.empty()) co_await changed.wait();`. Waiters resume from the loop, never inside notify(),
// so notifying cannot re-enter the caller.
class Signal {
 public:
  using OneLoop = void;

  detail::Wait wait() { return {&waiters_, Instant::max()}; }
  detail::Wait wait_until(Instant deadline) { return {&waiters_, deadline}; }
  void notify();
  // Wakes only the task that has waited longest.
  void notify_one();

 private:
  detail::Link waiters_;
};

// Bounds how many tasks do something at once. It must outlive its permits.
class Semaphore {
  struct Release {
    void operator()(Semaphore* semaphore) const;
  };

 public:
  using OneLoop = void;
  using Permit = std::unique_ptr<Semaphore, Release>;

  explicit Semaphore(std::size_t permits) : free_(permits) {}

  Task<Permit> acquire();
  // Empty when none is free.
  Permit try_acquire();

 private:
  std::size_t free_;
  Signal released_;
};

// Tells when a non-blocking descriptor is ready. Drop it before closing the descriptor.
class Pollable {
 public:
  using OneLoop = void;

  explicit Pollable(int descriptor);
  ~Pollable();

  // Readiness may be spurious: try the call again, and wait again on EAGAIN.
  detail::Wait readable(Instant deadline = Instant::max());
  detail::Wait writable(Instant deadline = Instant::max());

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace keelson

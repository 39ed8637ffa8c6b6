#include "keelson/async/loop.h"

#include <csignal>

#include "keelson/async/coalescing.h"

#include "src/async/loop_state.h"

namespace keelson {
namespace detail {
namespace {

constexpr Duration kCoalesceAfter = 1s;

LoopState*& loop_of_this_thread() {
  thread_local LoopState* loop = nullptr;
  return loop;
}

}  // namespace

LoopState::LoopState(Loop::Time time) : events_(ev_loop_new(EVFLAG_NOENV)) {
  if (events_ == nullptr) fatal("cannot make an event loop");
  if (loop_of_this_thread() != nullptr) fatal("this thread already has a loop");
  loop_of_this_thread() = this;
  inbox_ = std::make_shared<Inbox>(events_);
  ev_init(&alarm_, [](struct ev_loop*, ev_timer*, int) {});
  if (time == Loop::Time::simulated) simulated_now_ = Instant(24h);
}

LoopState::~LoopState() {
  inbox_->close();
  ev_loop_destroy(events_);
  loop_of_this_thread() = nullptr;
}

LoopState* LoopState::find_current() { return loop_of_this_thread(); }

LoopState& LoopState::current() {
  if (loop_of_this_thread() == nullptr) fatal("this thread has no loop");
  return *loop_of_this_thread();
}

Instant LoopState::now() const {
  return simulated_now_ ? *simulated_now_ : std::chrono::steady_clock::now();
}

void LoopState::suspend(Wait& wait, std::coroutine_handle<> waiting) {
  wait.waiting_ = waiting;
  wait.loop_ = this;
  wait.root_ = running_root_;
  if (wait.list_ != nullptr) wait.move_to_end_of(*wait.list_);
  if (wait.list_ == nullptr && wait.deadline_ == Instant::min()) {
    wait.move_to_end_of(yielded_);
  } else if (wait.deadline_ != Instant::max()) {
    wait.timer_ = ++timers_set_;
    timers_.emplace(std::pair(wait.deadline_, wait.timer_), &wait);
  }
}

void LoopState::cancel_timer(Wait& wait) {
  if (wait.timer_ != 0) timers_.erase({wait.deadline_, std::exchange(wait.timer_, 0)});
}

void LoopState::wake(Wait& wait) {
  if (wait.loop_ != find_current()) fatal("a task was woken from a thread that does not own it");
  wait.loop_->cancel_timer(wait);
  wait.move_to_end_of(wait.loop_->ready_);
}

void LoopState::run_until_empty(const Scope& scope) {
  if (this != find_current() || running_root_ != nullptr) {
    fatal("a loop was run from a task or from another thread");
  }
  while (true) {
    resume_ready();
    if (scope.size() == 0) return;
    poll();
    expire_timers();
  }
}

void LoopState::resume_ready() {
  // Bounded, so that tasks which keep waking each other cannot starve the sockets.
  for (int budget = 256; budget > 0 && !ready_.alone(); --budget) {
    auto& wait = static_cast<Wait&>(*ready_.next());
    wait.leave();
    running_root_ = wait.root_;
    wait.waiting_.resume();
  }
  running_root_ = nullptr;
}

void LoopState::poll() {
  // In virtual time, the jobs that the loop has posted to itself must run before the clock
  // advances.
  if (simulated_now_) inbox_->drain();
  const bool busy = !ready_.alone() || !yielded_.alone();
  if (simulated_now_ && (busy || !timers_.empty())) {
    if (!busy) simulated_now_ = std::max(*simulated_now_, timers_.begin()->first.first);
  } else if (busy) {
    ev_run(events_, EVRUN_NOWAIT);
  } else {
    block();
  }
  while (!yielded_.alone()) yielded_.next()->move_to_end_of(ready_);
}

void LoopState::block() {
  const Instant present = now();
  const bool coalesces = coalescing_interval_ > 0s && present - busy_since_ > kCoalesceAfter;
  if (coalesces) {
    // What has arrived already is not kept waiting, so a long list is read at full speed.
    ev_run(events_, EVRUN_NOWAIT);
    if (!ready_.alone()) return;
  }
  ev_set_io_collect_interval(events_, coalesces ? to_seconds(coalescing_interval_) : 0);
  if (!timers_.empty()) {
    ev_now_update(events_);
    ev_timer_set(&alarm_, to_seconds(std::max(timers_.begin()->first.first, present) - present), 0);
    ev_timer_start(events_, &alarm_);
  }
  ev_run(events_, EVRUN_ONCE);
  ev_timer_stop(events_, &alarm_);
  if (const Instant woken = now(); woken - present > 2 * coalescing_interval_) busy_since_ = woken;
}

void LoopState::expire_timers() {
  const Instant present = now();
  while (!timers_.empty() && timers_.begin()->first.first <= present) {
    Wait& wait = *timers_.begin()->second;
    wait.expired_ = true;
    wake(wait);
  }
}

}  // namespace detail

Loop::Loop(Time time) : state_(std::make_unique<detail::LoopState>(time)) {}
Loop::~Loop() = default;

void Loop::run(Task<> task) {
  Scope scope;
  scope.spawn(std::move(task));
  state_->run_until_empty(scope);
}

Instant now() {
  const detail::LoopState* loop = detail::LoopState::find_current();
  return loop != nullptr ? loop->now() : std::chrono::steady_clock::now();
}

void coalesce_io(Duration interval) { detail::LoopState::current().coalesce_io(interval); }

bool is_time_simulated() { return detail::LoopState::current().is_simulated(); }

OwnerThread::OwnerThread() : thread_(static_cast<const void*>(&detail::loop_of_this_thread())) {}

void OwnerThread::check() const {
  if (thread_ != OwnerThread().thread_)
    fatal("an object was used by a thread that does not own it");
}

struct Termination::State {
  struct ev_loop* events = detail::LoopState::current().events();
  ev_signal terminate{};
  ev_signal interrupt{};
  bool arrived = false;
  Signal arrival;

  void listen(ev_signal* watcher, int number) {
    ev_init(watcher, [](struct ev_loop*, ev_signal* fired, int) {
      auto* state = static_cast<State*>(fired->data);
      state->arrived = true;
      state->arrival.notify();
    });
    ev_signal_set(watcher, number);
    watcher->data = this;
    ev_signal_start(events, watcher);
  }
};

Termination::Termination() : state_(std::make_unique<State>()) {
  state_->listen(&state_->terminate, SIGTERM);
  state_->listen(&state_->interrupt, SIGINT);
}

Termination::~Termination() {
  ev_signal_stop(state_->events, &state_->terminate);
  ev_signal_stop(state_->events, &state_->interrupt);
}

Task<> Termination::requested() {
  while (!state_->arrived) co_await state_->arrival.wait();
}

}  // namespace keelson

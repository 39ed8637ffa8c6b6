#include "keelson/async/signal.h"

#include "src/async/loop_state.h"

namespace keelson {

detail::Wait::~Wait() {
  if (timer_ != 0) loop_->cancel_timer(*this);
}

void detail::Wait::await_suspend(std::coroutine_handle<> waiting) {
  LoopState::current().suspend(*this, waiting);
}

void Signal::notify() {
  while (!waiters_.alone()) notify_one();
}

void Signal::notify_one() {
  if (!waiters_.alone()) detail::LoopState::wake(static_cast<detail::Wait&>(*waiters_.next()));
}

void Semaphore::Release::operator()(Semaphore* semaphore) const {
  ++semaphore->free_;
  semaphore->released_.notify_one();
}

Task<Semaphore::Permit> Semaphore::acquire() {
  // A waiter that is cancelled after it was woken must wake the next one, or a free permit would go
  // unused.
  const auto pass_on = [](Semaphore* self) {
    if (self->free_ > 0) self->released_.notify_one();
  };
  const std::unique_ptr<Semaphore, decltype(pass_on)> turn(this);
  while (free_ == 0) co_await released_.wait();
  co_return try_acquire();
}

Semaphore::Permit Semaphore::try_acquire() {
  if (free_ == 0) return nullptr;
  --free_;
  return Permit(this);
}

struct Pollable::State {
  // The watcher stays on between waits, which saves a system call for each. It stops when it
  // fires with nobody waiting.
  struct Direction {
    ev_io watcher{};
    detail::Link waiters;

    Direction(int descriptor, int event) {
      ev_io_init(&watcher, on_ready, descriptor, event);
      watcher.data = this;
    }

    static void on_ready(struct ev_loop* events, ev_io* fired, int /*which*/) {
      const detail::Link& waiting = static_cast<Direction*>(fired->data)->waiters;
      if (waiting.alone()) ev_io_stop(events, fired);
      while (!waiting.alone()) detail::LoopState::wake(static_cast<detail::Wait&>(*waiting.next()));
    }
  };

  explicit State(int descriptor) : reading(descriptor, EV_READ), writing(descriptor, EV_WRITE) {}

  detail::Wait wait(Direction& direction, Instant deadline) {
    owner.check();
    ev_io_start(events, &direction.watcher);
    return {&direction.waiters, deadline};
  }

  OwnerThread owner;
  struct ev_loop* events = detail::LoopState::current().events();
  Direction reading;
  Direction writing;
};

Pollable::Pollable(int descriptor) : state_(std::make_unique<State>(descriptor)) {}

Pollable::~Pollable() {
  ev_io_stop(state_->events, &state_->reading.watcher);
  ev_io_stop(state_->events, &state_->writing.watcher);
}

detail::Wait Pollable::readable(Instant deadline) {
  return state_->wait(state_->reading, deadline);
}
detail::Wait Pollable::writable(Instant deadline) {
  return state_->wait(state_->writing, deadline);
}

}  // namespace keelson

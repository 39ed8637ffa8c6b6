#include "keelson/async/scope.h"

#include "src/async/loop_state.h"

namespace keelson {
namespace {

Task<bool> then_true(Task<> task) {
  co_await task;
  co_return true;
}

}  // namespace

// The frame at the bottom of a spawned task. It frees itself when the task ends.
struct Scope::Root {
  struct promise_type : detail::Link {  // NOLINT(readability-identifier-naming)
    Root get_return_object() { return {this}; }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept {
      leave();
      detail::LoopState::current().set_running_root(nullptr);
      if (--scope->size_ == 0) scope->emptied_.notify();
      return {};
    }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }

    Scope* scope = nullptr;
    detail::Wait first_turn{nullptr, Instant::max()};
  };
  using Handle = std::coroutine_handle<promise_type>;

  promise_type* promise;
};

Scope::Root Scope::start(Task<> task) {
  // The task is moved into a local, so that it and its parameters are destroyed before the scope
  // counts it as ended.
  Task<> running = std::move(task);
  co_await running;
}

void Scope::spawn(Task<> task) {
  detail::LoopState& loop = detail::LoopState::current();
  Root::promise_type& root = *start(std::move(task)).promise;
  root.scope = this;
  root.move_to_end_of(roots_);
  ++size_;
  const void* const spawner = loop.running_root();
  loop.set_running_root(&root);
  loop.suspend(root.first_turn, Root::Handle::from_promise(root));
  loop.set_running_root(spawner);
  detail::LoopState::wake(root.first_turn);
}

Task<> Scope::join() {
  while (size_ > 0) co_await emptied_.wait();
}

void Scope::cancel() {
  while (!roots_.alone()) {
    auto& root = static_cast<Root::promise_type&>(*roots_.next());
    if (&root == detail::LoopState::current().running_root()) {
      fatal("a task cancelled or dropped the scope that it runs in");
    }
    root.leave();
    --size_;
    Root::Handle::from_promise(root).destroy();
  }
  emptied_.notify();
}

Task<bool> with_deadline(Instant deadline, Task<> task) {
  co_return (co_await with_deadline(deadline, then_true(std::move(task)))).has_value();
}

Task<> race(Task<> first, Task<> second) {
  co_await race(then_true(std::move(first)), then_true(std::move(second)));
}

}  // namespace keelson

#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

namespace keelson {
namespace detail {

template <class T>
struct Outcome {
  void return_value(T result) { value.emplace(std::move(result)); }
  T take() { return *std::move(value); }  // NOLINT(bugprone-unchecked-optional-access)

  std::optional<T> value;
};

template <>
struct Outcome<void> {
  void return_void() {}
  void take() {}
};

}  // namespace detail

// A coroutine. It starts when it is awaited, run or spawned, and stays on that loop. Dropping it
// cancels it where it waits: its locals are destroyed, and so is whatever it was awaiting.
//
// It outlives the call that made it, so take parameters by value and never capture in a coroutine
// lambda. A reference is safe only when the caller awaits the task in the same expression.
template <class T = void>
class [[nodiscard]] Task {
 public:
  using OneLoop = void;

  struct promise_type : detail::Outcome<T> {  // NOLINT(readability-identifier-naming)
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };

    Task get_return_object() {
      return Task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_always initial_suspend() noexcept { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void unhandled_exception() { std::terminate(); }

    std::coroutine_handle<> caller;
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Task& operator=(Task other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const noexcept { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) noexcept {
    handle_.promise().caller = caller;
    return handle_;
  }
  T await_resume() { return handle_.promise().take(); }

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

}  // namespace keelson

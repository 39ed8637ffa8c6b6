#pragma once

#include <optional>

#include "keelson/async/signal.h"
#include "keelson/async/task.h"
#include "keelson/base/result.h"

namespace keelson {

// Owns tasks that run beside their parent; there is no other way to start one. One loop.
// Dropping it cancels those still running, so declare it after everything that they use.
// A task must not cancel or drop the scope that it runs in.
class Scope {
 public:
  using OneLoop = void;

  Scope() = default;
  ~Scope() { cancel(); }

  // The task does not run inside spawn(). It starts once the caller has suspended and the loop runs
  // again.
  void spawn(Task<> task);
  // Waits until no task is left.
  Task<> join();
  void cancel();
  std::size_t size() const { return size_; }

 private:
  struct Root;
  static Root start(Task<> task);

  detail::Link roots_;
  std::size_t size_ = 0;
  Signal emptied_;
};

namespace detail {

template <class T>
Task<> deliver(Task<T> task, std::optional<T>* result, Signal* done) {
  T value = co_await task;
  if (!result->has_value()) result->emplace(std::move(value));
  done->notify();
}

}  // namespace detail

// The task's result, or nothing when the deadline passed and cancelled it.
template <class T>
Task<std::optional<T>> with_deadline(Instant deadline, Task<T> task) {
  std::optional<T> result;
  Signal done;
  Scope scope;
  scope.spawn(detail::deliver(std::move(task), &result, &done));
  co_await done.wait_until(deadline);
  co_return std::move(result);
}
// Whether the task ended in time.
Task<bool> with_deadline(Instant deadline, Task<> task);

// Cancels the task after `limit`, and then gives an error with the reason "Timeout".
template <class T>
Task<Result<T>> with_timeout(Duration limit, Task<Result<T>> task) {
  auto result = co_await with_deadline(now() + limit, std::move(task));
  if (result) co_return *std::move(result);
  co_return Error("no answer within " + format_duration(limit), "Timeout");
}

// The result of whichever ends first. The other is cancelled.
template <class T>
Task<T> race(Task<T> first, Task<T> second) {
  std::optional<T> result;
  Signal done;
  Scope scope;
  scope.spawn(detail::deliver(std::move(first), &result, &done));
  scope.spawn(detail::deliver(std::move(second), &result, &done));
  while (!result) co_await done.wait();
  co_return *std::move(result);
}
Task<> race(Task<> first, Task<> second);

}  // namespace keelson

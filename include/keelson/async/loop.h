#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "keelson/async/scope.h"
#include "keelson/async/task.h"

namespace keelson {

// Runs tasks on the thread that made it; a thread has at most one. Make it before, and drop it
// after, everything that belongs to it.
class Loop {
 public:
  using OneLoop = void;
  // Virtual time jumps to the next timer whenever no task can run. It is for simulations, which
  // use no sockets or other threads.
  enum class Time : std::uint8_t { real, simulated };

  explicit Loop(Time time = Time::real);
  ~Loop();

  // Runs every task of this loop until `task` ends. It may be called again, but not from a task.
  void run(Task<> task);
  template <class T>
  T run(Task<T> task) {
    std::optional<T> result;
    Signal unused;
    run(detail::deliver(std::move(task), &result, &unused));
    return *std::move(result);  // NOLINT(bugprone-unchecked-optional-access)
  }

 private:
  std::unique_ptr<detail::LoopState> state_;
};

// Whether this thread's loop runs on virtual time, which would not wait for another thread.
bool is_time_simulated();

// Remembers the thread that made it. check() aborts the process when it is called on any other
// thread, in release builds too.
class OwnerThread {
 public:
  OwnerThread();
  void check() const;

 private:
  const void* thread_;
};

// Catches SIGTERM and SIGINT for as long as it exists. Only one loop of a process may have these.
class Termination {
 public:
  using OneLoop = void;

  Termination();
  ~Termination();

  // Ends once either signal has arrived.
  Task<> requested();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace keelson

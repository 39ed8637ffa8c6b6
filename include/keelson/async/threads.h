#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <utility>

#include "keelson/async/signal.h"
#include "keelson/async/task.h"
#include "keelson/base/pure.h"

// The only ways for threads to communicate. Values are sent or published, and are never shared
// while they can change.
namespace keelson {
namespace detail {

using Job = std::move_only_function<void()>;

// A loop's queue of jobs from other threads. Jobs for a loop that has ended are dropped.
class Inbox;
std::shared_ptr<Inbox> current_inbox();
void post(Inbox& inbox, Job job);

// A pointer behind a lock.
class Cell;
std::shared_ptr<Cell> make_cell();
std::shared_ptr<const void> load(Cell& cell);
void store(Cell& cell, std::shared_ptr<const void> value);
// Gives the cell's value once it is another than `known`, or when the deadline has passed.
Task<std::shared_ptr<const void>> next_value(std::shared_ptr<Cell> cell,
                                             std::shared_ptr<const void> known, Instant deadline);

}  // namespace detail

// How many cores this process may use, given its affinity and its container's quota.
std::size_t available_cores();

// Receives values from any thread, in the order in which each sent them. One loop.
template <Sendable T>
class Mailbox {
  struct State {
    std::shared_ptr<detail::Inbox> inbox;
    std::size_t capacity = 0;
    std::atomic<std::size_t> unread;
    std::atomic<bool> closed;
    // These two belong to the receiving loop.
    std::deque<std::pair<T, std::size_t>> items;
    Signal arrived;
  };

 public:
  using OneLoop = void;

  // Any thread. It may outlive the mailbox.
  class Sender {
   public:
    // Returns false, and drops the item, when the mailbox is full or has been destroyed. `weight`
    // is how much of the capacity the item takes, such as its size in bytes.
    bool send(T item, std::size_t weight = 1) const {
      if (state_->closed) return false;
      if (state_->unread.fetch_add(weight) >= state_->capacity) {
        state_->unread -= weight;
        return false;
      }
      detail::post(*state_->inbox, [state = state_, sent = std::move(item), weight]() mutable {
        state->items.emplace_back(std::move(sent), weight);
        state->arrived.notify();
      });
      return true;
    }

   private:
    friend Mailbox;
    explicit Sender(std::shared_ptr<State> state) : state_(std::move(state)) {}

    std::shared_ptr<State> state_;
  };

  explicit Mailbox(std::size_t capacity) : state_(std::make_shared<State>()) {
    state_->inbox = detail::current_inbox();
    state_->capacity = capacity;
  }
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox() { state_->closed = true; }

  Sender sender() const { return Sender(state_); }
  // Whether receive() would return without waiting.
  bool has_item() const { return !state_->items.empty(); }

  // If the task is cancelled while it waits, no item is lost.
  Task<T> receive() {
    while (state_->items.empty()) co_await state_->arrived.wait();
    T item = std::move(state_->items.front().first);
    state_->unread -= state_->items.front().second;
    state_->items.pop_front();
    co_return std::move(item);
  }

 private:
  std::shared_ptr<State> state_;
};

// The latest version of an immutable value. Any thread; copies see the same one. A reconciler reads
// it through View::read(), and then runs again when it changes.
template <Sendable T>
class Published {
 public:
  explicit Published(T first = {}) { publish(std::move(first)); }

  void publish(T next) const { detail::store(*cell_, std::make_shared<const T>(std::move(next))); }
  std::shared_ptr<const T> latest() const {
    return std::static_pointer_cast<const T>(detail::load(*cell_));
  }
  // The latest version, once it is another than `known` or the deadline has passed. Any loop.
  Task<std::shared_ptr<const T>> next(std::shared_ptr<const T> known,
                                      Instant deadline = Instant::max()) const {
    return typed(detail::next_value(cell_, std::move(known), deadline));
  }

  // For the library's own use.
  const std::shared_ptr<detail::Cell>& cell() const { return cell_; }

 private:
  static Task<std::shared_ptr<const T>> typed(Task<std::shared_ptr<const void>> value) {
    co_return std::static_pointer_cast<const T>(co_await value);
  }

  std::shared_ptr<detail::Cell> cell_ = detail::make_cell();
};

// Threads for work that computes or blocks; they start when first needed. Any loop. Dropping it
// waits for the jobs that have begun.
class Pool {
 public:
  explicit Pool(std::size_t threads = available_cores());
  ~Pool();

  // Calls function(args...) on another thread. Cancelling the task only discards the result.
  template <Stateless F, Sendable... Args, Sendable R = std::invoke_result_t<F, Args...>>
  Task<R> run(F function, Args... args) const {
    Mailbox<R> reply(1);
    submit([function, sender = reply.sender(), ... kept = std::move(args)]() mutable {
      sender.send(function(std::move(kept)...));
    });
    co_return co_await reply.receive();
  }

 private:
  void submit(detail::Job job) const;

  struct State;
  std::unique_ptr<State> state_;
};

// Runs the coroutine function(args...) on a new thread with a loop of its own. Dropping it cancels
// the task and joins the thread. One owner.
class LoopThread {
 public:
  template <Stateless F, Sendable... Args>
    requires std::same_as<std::invoke_result_t<F, Args...>, Task<>>
  explicit LoopThread(F function, Args... args)
      : LoopThread(Start([function, ... kept = std::move(args)]() mutable {
          return function(std::move(kept)...);
        })) {}
  ~LoopThread();

 private:
  using Start = std::move_only_function<Task<>()>;
  explicit LoopThread(Start start);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace keelson

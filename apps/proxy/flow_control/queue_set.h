#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>

#include "keelson/async/scope.h"

#include "apps/proxy/flow_control/configuration.h"

namespace keelson::proxy::flow_control {

// One priority level's queues on one serving thread. The threads share the level's seats, and
// nothing else. Keep it in a shared_ptr. One loop.
class QueueSet : public std::enable_shared_from_this<QueueSet> {
 public:
  using OneLoop = void;

  // A request's seats, until this is dropped.
  class Seats {
   public:
    Seats(std::shared_ptr<QueueSet> set, std::int64_t width, std::optional<std::int64_t> queue);
    Seats(const Seats&) = delete;
    Seats& operator=(const Seats&) = delete;
    ~Seats();

    // Takes more at once, for a request that has turned out to be larger than was thought.
    void widen(std::int64_t width);

   private:
    std::shared_ptr<QueueSet> set_;
    std::optional<std::int64_t> queue_;
    std::int64_t width_ = 0;
    ConcurrencyLimit::Place place_;
    Instant since_ = now();
  };

  explicit QueueSet(std::int64_t threads) : threads_(threads) {}

  // Call it first, and again at each change. Requests that wait keep their places.
  void configure(std::shared_ptr<const Configuration> configuration, std::size_t level);

  // nullptr when the request would have to wait.
  std::unique_ptr<Seats> try_enter(std::int64_t width);
  // Waits in a queue. An error's reason is queue-full, concurrency-limit or time-out. The set must
  // outlive the task.
  Task<Result<std::unique_ptr<Seats>>> wait(std::uint64_t flow, std::int64_t width,
                                            Instant deadline);

 private:
  class Waiter;
  struct Queue {
    std::list<Waiter*> waiters;
    std::int64_t waiting_seats = 0;
    std::int64_t executing = 0;
    // The seat-seconds that its requests have had, on the level's virtual clock.
    double served = 0;
  };

  std::int64_t allowed_width(std::int64_t width) const;
  bool has_room(std::int64_t width) const;
  std::int64_t shortest_queue(std::uint64_t flow) const;
  void dispatch();
  Task<> dispatch_periodically();
  void forget_if_idle(std::int64_t queue);

  std::int64_t threads_;
  std::shared_ptr<const Configuration> configuration_;
  const PriorityLevel* level_ = nullptr;
  std::int64_t seats_on_this_thread_ = 0;
  std::int64_t waiting_ = 0;
  // Only those that have requests, since a level may have millions.
  std::map<std::int64_t, Queue> queues_;
  double virtual_time_ = 0;
  Scope dispatching_;
};

}  // namespace keelson::proxy::flow_control

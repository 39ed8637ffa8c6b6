#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>

namespace keelson {

// Bounds how many operations are in flight at once, on all loops together. Unlike a Semaphore it
// never waits: a caller that finds it full is refused. Any thread; copies share the count.
class ConcurrencyLimit {
  using Count = std::atomic<std::int64_t>;
  struct Leave {
    void operator()(Count* count) const { *count -= weight; }
    std::shared_ptr<Count> kept;
    std::int64_t weight;
  };

 public:
  // The operation counts as in flight until this is dropped.
  using Place = std::unique_ptr<Count, Leave>;

  // Returns an empty Place when `limit` operations are already in flight.
  Place try_enter(std::int64_t limit = std::numeric_limits<std::int64_t>::max()) const {
    for (std::int64_t taken = *count_; taken < limit;) {
      if (count_->compare_exchange_weak(taken, taken + 1)) return {count_.get(), {count_, 1}};
    }
    return {};
  }
  // Counts as `weight` operations, however many are in flight.
  Place enter(std::int64_t weight) const {
    *count_ += weight;
    return {count_.get(), {count_, weight}};
  }
  std::int64_t in_flight() const { return *count_; }

 private:
  std::shared_ptr<Count> count_ = std::make_shared<Count>();
};

// Another name for ConcurrencyLimit, which released programs use.
using Headcount = ConcurrencyLimit;

}  // namespace keelson

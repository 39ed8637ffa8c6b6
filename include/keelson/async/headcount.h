#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>

namespace keelson {

// How many do something at once, on all loops together. Nobody waits for a place. Any thread;
// copies share the count.
class Headcount {
  using Count = std::atomic<std::int64_t>;
  struct Leave {
    void operator()(Count* count) const { --*count; }
    std::shared_ptr<Count> kept;
  };

 public:
  // It counts until it is dropped.
  using Place = std::unique_ptr<Count, Leave>;

  // Empty when `limit` places are taken.
  Place try_enter(std::int64_t limit = std::numeric_limits<std::int64_t>::max()) const {
    for (std::int64_t taken = *count_; taken < limit;) {
      if (count_->compare_exchange_weak(taken, taken + 1)) return {count_.get(), {count_}};
    }
    return {};
  }

 private:
  std::shared_ptr<Count> count_ = std::make_shared<Count>();
};

}  // namespace keelson

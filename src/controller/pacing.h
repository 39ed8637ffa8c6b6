#pragma once

#include "src/controller/executor.h"

// Decides how soon a key may run again after it has written or failed.
namespace keelson::controller {

// The first retries of a key, which take a third of a second together.
inline constexpr std::uint32_t kQuickRetries = 6;

// Drops the expectations that the caches have met, and gives whether any is left. A key that ran
// before the caches showed its last writes would make them again.
bool awaits_caches(Work& work);

// After a restore, drops the expectations of writes that it may have undone.
void forget_lost_writes(Work& work);

// Records what a run has written, and delays the next run if need be.
void note_writes(Work& work, const Executor& executor, Duration batch_period);

// Counts a run that changed something. A key that does so again and again, woken only by changes to
// what it wrote, is probably fighting another writer, and is slowed to one run a second.
void count_writing_run(Work& work);

// The exponential backoff of a key that has already failed so many times in a row.
Duration retry_delay(std::uint32_t failures);

// A token bucket that keeps the retries of all of one controller's keys within a rate.
class RetryLimiter {
 public:
  // Takes a token, and gives the time from which it may be used.
  Instant reserve();

 private:
  Instant last_reserved_;
};

}  // namespace keelson::controller

#include "src/controller/pacing.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::controller {
namespace {

constexpr Duration kFirstRetry = 5ms;
constexpr Duration kLongestRetry = 5min;
constexpr Duration kBetweenRetries = 20ms;
constexpr int kRetryBurst = 100;
// How long a key waits for a healthy watch to show its writes.
constexpr Duration kCacheTimeout = 1min;
// A key may write this many times in a row before it is slowed down.
constexpr std::uint32_t kFreeStreak = 10;
constexpr Duration kSlowestStreak = 1s;
// A run that writes nothing does not end a streak, since the other writer may just be slower.
constexpr Duration kStreakEndsAfter = 2 * kSlowestStreak;

Duration doubled(Duration first, std::uint32_t times, Duration longest) {
  return std::min(first * (std::int64_t{1} << std::min(times, 30U)), longest);
}

bool is_met(const Expectation& expected) {
  const auto& [source, object, outcome, lists] = expected;
  if (!source->cache || source->state == Cache::State::absent) return true;
  if (!source->cache->has_reached(object.resource_version())) return false;
  const Object* cached = source->snapshot.get(object.key());
  if (outcome == Expectation::Outcome::generated) return true;
  if (outcome == Expectation::Outcome::written || cached == nullptr ||
      cached->uid() != object.uid()) {
    return true;
  }
  return outcome == Expectation::Outcome::deleted
             ? cached->is_deleting()
             : cached->resource_version() != object.resource_version();
}

// A restore that undoes only writes which no cache had shown yet is noticed by no cache.
bool was_undone(const Expectation& met) {
  if (met.outcome != Expectation::Outcome::written || !met.source->cache) return false;
  const Object* cached = met.source->snapshot.get(met.object.key());
  if (cached == nullptr || cached->uid() != met.object.uid()) return false;
  const std::optional<std::int64_t> version = parse_integer(cached->resource_version());
  return version && version < parse_integer(met.object.resource_version());
}

}  // namespace

// Each write's watch event wakes the key. Stopping at the first expectation that is not met keeps
// the cost of all those wake-ups linear in the number of writes.
bool awaits_caches(Work& work) {
  for (; !work.expected.empty(); work.expected.pop_back()) {
    const Expectation& expected = work.expected.back();
    if (is_met(expected)) {
      if (was_undone(expected)) {
        work.memory = {};
        work.applied.clear();
      }
      continue;
    }
    if (now() < work.wrote_at + kCacheTimeout) return true;
    // Until the cache has to list again, its watch is sure to show a new object, however late.
    if (expected.outcome == Expectation::Outcome::generated &&
        expected.lists == expected.source->lists) {
      return true;
    }
    work.is_in_doubt = true;
    if (expected.source->cache->broken_for() > 0s) return true;
  }
  return false;
}

// One cache may notice a restore after another has listed again and the key has gone on writing.
// Without the expectations of those writes, it would make them twice.
void forget_lost_writes(Work& work) {
  std::erase_if(work.expected, [](const Expectation& expected) {
    return !expected.source->is_current || expected.lists != expected.source->lists;
  });
}

void note_writes(Work& work, const Executor& executor, Duration batch_period) {
  if (!executor.changed().empty()) {
    work.written_before = std::exchange(work.written, executor.changed());
    std::ranges::sort(work.written);
  }
  const std::vector<ObjectId> causes = std::exchange(work.woken_by, {});
  if (!std::ranges::all_of(causes, [&](const ObjectId& id) { return work.has_written(id); }))
    work.streak = 0;
  if (!executor.changed().empty()) {
    count_writing_run(work);
    work.batched_until = now() + batch_period;
  }
  // This gives the cache time to show a write whose reply was lost.
  if (executor.has_lost_a_reply()) {
    work.not_before = now() + 1s;
    work.wrote_at = now();
    work.is_in_doubt = true;
  }
  if (work.has_lost_memory) forget_lost_writes(work);
}

void count_writing_run(Work& work) {
  if (now() - std::exchange(work.wrote_at, now()) > kStreakEndsAfter) work.streak = 0;
  if (++work.streak > kFreeStreak) {
    work.not_before = now() + doubled(10ms, work.streak - kFreeStreak, kSlowestStreak);
  }
}

Duration retry_delay(std::uint32_t failures) {
  return doubled(kFirstRetry, failures, kLongestRetry);
}

Instant RetryLimiter::reserve() {
  const Instant next =
      std::max(last_reserved_, now() - kRetryBurst * kBetweenRetries) + kBetweenRetries;
  last_reserved_ = std::min(next, now() + kLongestRetry);
  return last_reserved_;
}

}  // namespace keelson::controller

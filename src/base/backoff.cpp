#include "keelson/base/backoff.h"

#include <algorithm>
#include <random>

namespace keelson {
namespace {

std::mt19937_64& thread_generator() {
  thread_local std::mt19937_64 generator{std::random_device{}()};
  return generator;
}

}  // namespace

double random_fraction() { return static_cast<double>(thread_generator()() >> 11U) * 0x1p-53; }

void seed_random(std::uint64_t seed) { thread_generator().seed(seed); }

Duration jittered(Duration base, double factor) {
  return base + std::chrono::duration_cast<Duration>(base * (factor * random_fraction()));
}

Duration Backoff::next() {
  const Duration delay = jittered(next_, options_.jitter);
  next_ = std::min(next_ * 2, options_.longest);
  return delay;
}

}  // namespace keelson

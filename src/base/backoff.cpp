#include "keelson/base/backoff.h"

#include <algorithm>
#include <random>

namespace keelson {

double random_fraction() {
  thread_local std::mt19937_64 generator{std::random_device{}()};
  return static_cast<double>(generator() >> 11U) * 0x1p-53;
}

Duration jittered(Duration base, double factor) {
  return base + std::chrono::duration_cast<Duration>(base * (factor * random_fraction()));
}

Duration Backoff::next() {
  const Duration delay = jittered(next_, options_.jitter);
  next_ = std::min(next_ * 2, options_.longest);
  return delay;
}

}  // namespace keelson

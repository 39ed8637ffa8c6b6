#pragma once

#include <cstdint>

#include "keelson/base/time.h"

namespace keelson {

// A number in [0, 1) from this thread's generator. Not for secrets.
double random_fraction();
// Makes this thread's numbers repeatable from here on, for a simulation.
void seed_random(std::uint64_t seed);

// `base` plus up to `factor` times as much again.
Duration jittered(Duration base, double factor);

// Delays that double with each failure. One owner.
class Backoff {
 public:
  struct Options {
    Duration first = 800ms;
    Duration longest = 30s;
    double jitter = 1.0;
  };

  explicit Backoff(Options options) : options_(options), next_(options.first) {}

  Duration next();
  void reset() { next_ = options_.first; }

 private:
  Options options_;
  Duration next_;
};

}  // namespace keelson

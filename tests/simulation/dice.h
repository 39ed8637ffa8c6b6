#pragma once

#include <cstdint>
#include <initializer_list>

#include "keelson/base/time.h"

namespace keelson::simulation {

// Every choice of one run, from its seed. One owner.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  // SplitMix64, which unlike <random>'s distributions is the same with every standard library.
  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
  }

  std::size_t below(std::size_t limit) { return next() % limit; }
  bool percent(std::size_t chance) { return below(100) < chance; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  // From a thousandth of `longest` to all of it, with each power of two as likely as the next.
  Duration up_to(Duration longest) {
    const Duration half = longest / (2 << below(10));
    return half + half * static_cast<int>(below(1000)) / 1000;
  }

 private:
  std::uint64_t state_;
};

}  // namespace keelson::simulation

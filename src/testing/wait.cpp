#include "keelson/testing/wait.h"

#include <algorithm>
#include <thread>

namespace keelson::testing {

bool eventually(const std::function<bool()>& condition, Duration deadline) {
  const Instant end = std::chrono::steady_clock::now() + deadline;
  Duration pause = 1ms;
  while (!condition()) {
    if (std::chrono::steady_clock::now() >= end) return false;
    std::this_thread::sleep_for(pause);
    pause = std::min<Duration>(pause * 3 / 2, 100ms);
  }
  return true;
}

bool consistently(const std::function<bool()>& condition, Duration period) {
  return !eventually([&] { return !condition(); }, period);
}

}  // namespace keelson::testing

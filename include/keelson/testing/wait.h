#pragma once

#include <functional>

#include "keelson/base/time.h"

// Both block the calling thread, so they cannot wait for a loop that runs on it.
namespace keelson::testing {

// Polls until `condition` holds. Returns false if the deadline passes first.
[[nodiscard]] bool eventually(const std::function<bool()>& condition, Duration deadline = 60s);

// Polls throughout `period`. Returns false as soon as `condition` does not hold.
[[nodiscard]] bool consistently(const std::function<bool()>& condition, Duration period = 1s);

}  // namespace keelson::testing

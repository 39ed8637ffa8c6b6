#pragma once

#include <functional>

#include "keelson/base/time.h"

// Both block the calling thread, so they cannot wait for a loop that runs on it.
namespace keelson::testing {

// Asks until `condition` holds; false past the deadline.
[[nodiscard]] bool eventually(const std::function<bool()>& condition, Duration deadline = 60s);

// Asks throughout `period`; false as soon as `condition` fails.
[[nodiscard]] bool consistently(const std::function<bool()>& condition, Duration period = 1s);

}  // namespace keelson::testing

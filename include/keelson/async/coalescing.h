#pragma once

#include "keelson/base/time.h"

namespace keelson {

// Lets this thread's loop handle its I/O in batches, one each `interval`, for as long as it is kept
// busy: from when it has had no pause of two intervals for a second, until it has one. A thread
// that wakes for each message finds the processor's caches cold every time, and so needs several
// times the CPU. Use it only on a loop that no request waits for. Timers are not delayed.
void coalesce_io(Duration interval);

}  // namespace keelson

#pragma once

// Released programs include this header for Headcount, which is an alias of ConcurrencyLimit.
#include "keelson/async/concurrency_limit.h"

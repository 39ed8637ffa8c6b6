#pragma once

#include <functional>

#include "keelson/async/task.h"
#include "keelson/async/threads.h"

#include "apps/policy/apply/findings.h"

namespace keelson::policy {

// Starts the work on one batch, by its index.
using EvaluateBatch = std::function<Task<Result<Findings>>(const Pool* pool, std::size_t index)>;

// Keeps every core busy, shows progress on a terminal, and joins the findings in order.
Task<Result<Findings>> evaluate_batches(std::size_t count, EvaluateBatch evaluate_one);

}  // namespace keelson::policy

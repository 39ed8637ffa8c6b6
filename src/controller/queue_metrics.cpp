#include "src/controller/queue_metrics.h"

#include <algorithm>

#include "keelson/async/loop.h"

namespace keelson::controller {

QueueMetrics::QueueMetrics(std::string_view name)
    : depth_("workqueue_depth", "Keys that wait for their turn.", {{"name", name}}),
      adds_("workqueue_adds_total", "Keys that were queued.", {{"name", name}}),
      retries_("workqueue_retries_total", "Keys that were queued after a failure.",
               {{"name", name}}),
      queue_seconds_("workqueue_queue_duration_seconds", "Time that a key waited for its turn.",
                     {{"name", name}}),
      work_seconds_("workqueue_work_duration_seconds", "Time for one key, with its writes.",
                    {{"name", name}}),
      unfinished_seconds_("workqueue_unfinished_work_seconds",
                          "Time that the running keys have taken so far.", {{"name", name}}),
      longest_seconds_("workqueue_longest_running_processor_seconds",
                       "Time that the oldest running key has taken so far.", {{"name", name}}) {}

void QueueMetrics::added(Work& work, std::size_t depth) const {
  work.queued_at = now();
  adds_.add();
  depth_.set(static_cast<double>(depth));
}

void QueueMetrics::taken(const Work& work, std::size_t depth) {
  depth_.set(static_cast<double>(depth));
  queue_seconds_.observe(to_seconds(now() - work.queued_at));
  running_since_[&work] = now();
  if (following_.size() == 0) following_.spawn(follow_running());
}

void QueueMetrics::done(const Work& work) {
  if (const auto running = running_since_.extract(&work))
    work_seconds_.observe(to_seconds(now() - running.mapped()));
}

// It ends with the last running key, so that an idle controller has no timer.
Task<> QueueMetrics::follow_running() {
  while (!running_since_.empty()) {
    co_await sleep_for(500ms);
    Duration all{};
    Duration longest{};
    for (const auto& [work, since] : running_since_) {
      all += now() - since;
      longest = std::max(longest, now() - since);
    }
    unfinished_seconds_.set(to_seconds(all));
    longest_seconds_.set(to_seconds(longest));
  }
}

}  // namespace keelson::controller

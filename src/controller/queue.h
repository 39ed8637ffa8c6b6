#pragma once

#include <list>
#include <map>

#include "keelson/async/signal.h"

#include "src/controller/queue_metrics.h"
#include "src/controller/work.h"

namespace keelson::controller {

// One controller's keys, and the order in which they run. A key is in line at most once, and one
// that is woken while it runs gets one more turn.
class Queue {
 public:
  enum class Priority : std::uint8_t { background, urgent, first };

  explicit Queue(Duration batch_period) : batch_period_(batch_period) {}

  // Starts to keep the metrics `workqueue_*`.
  void measure_as(std::string_view name) { metrics_.emplace(name); }
  void count_retry() const {
    if (metrics_) metrics_->retried();
  }

  // `source` is given only for a key of one of the controller's `more_resources`.
  Work& work_for(const Key& key, const Source* source = nullptr);
  Work* find(const Key& key, const Source* source = nullptr);
  // The key must be idle, with no timer.
  void forget(Work& work);

  // An urgent key first waits for the batch period, or up to a quarter less.
  void wake(Work& work, Priority priority = Priority::urgent);
  // Sets the key's timer. The earlier of two times wins, and a run clears it.
  void wake_at(Work& work, Instant time);
  // Wakes the keys that may have read one of these sources.
  void wake_readers_of(std::uint64_t sources);
  // Wakes the keys that found one of these sources unusable.
  void wake_waiters_for(std::uint64_t sources);
  void wake_all();

  // The next key, which runs until done(); nullptr when none is due.
  Work* take();
  void done(Work& work);

  // Waits until a key is woken or done. With `for_timers`, it also ends when one is due.
  detail::Wait changed(bool for_timers);
  std::size_t waiting() const { return urgent_.size() + background_.size(); }
  const std::map<ObjectId, Work>& works() const { return works_; }
  std::map<ObjectId, Work>& works() { return works_; }

 private:
  void line_up(Work& work, Priority priority);
  void clear_timer(Work& work);

  Duration batch_period_;
  Instant batch_due_;
  std::map<ObjectId, Work> works_;
  std::list<Work*> urgent_;
  std::list<Work*> background_;
  std::multimap<Instant, Work*> timers_;
  std::size_t turns_ = 0;
  Signal changed_;
  std::optional<QueueMetrics> metrics_;
};

}  // namespace keelson::controller

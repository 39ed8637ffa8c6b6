#pragma once

#include <map>

#include "keelson/async/scope.h"
#include "keelson/base/metrics.h"

#include "src/controller/work.h"

namespace keelson::controller {

// One queue's metrics, under the names that client-go's work queues have.
class QueueMetrics {
 public:
  explicit QueueMetrics(std::string_view name);

  void added(Work& work, std::size_t depth) const;
  void taken(const Work& work, std::size_t depth);
  void done(const Work& work);
  void retried() const { retries_.add(); }

 private:
  Task<> follow_running();

  metrics::Gauge depth_;
  metrics::Counter adds_;
  metrics::Counter retries_;
  metrics::Histogram queue_seconds_;
  metrics::Histogram work_seconds_;
  metrics::Gauge unfinished_seconds_;
  metrics::Gauge longest_seconds_;
  std::map<const Work*, Instant> running_since_;
  Scope following_;
};

}  // namespace keelson::controller

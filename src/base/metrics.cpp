#include "keelson/base/metrics.h"

#include <fmt/core.h>
#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <mutex>
#include <unordered_map>

namespace keelson::metrics {
namespace {

// Labels may name policies, which come and go, so the series of one metric have a limit.
constexpr std::size_t kMaxSeries = 20'000;

struct Series {
  prometheus::Registry registry;
  std::mutex mutex;
  // By name and labels. The registry's own search costs many allocations.
  std::unordered_map<std::string, void*> index;
  std::unordered_map<std::string, std::size_t> counts;
};

// Never destroyed, so that a thread may still count while the process exits.
Series& all_series() {
  static auto* const instance = new Series();
  return *instance;
}

template <class Builder, class... Args>
void* find_series(Builder builder, std::string_view name, std::string_view help, Labels labels,
                  const Args&... args) {
  std::string key;
  key.reserve(512);
  key.append(name);
  for (const Label& label : labels) {
    key.append(1, '\0').append(label.name).append(1, '\0').append(label.value);
  }
  Series& series = all_series();
  const std::scoped_lock lock(series.mutex);
  if (const auto known = series.index.find(key); known != series.index.end()) return known->second;
  auto& family = builder.Name(std::string(name)).Help(std::string(help)).Register(series.registry);
  std::size_t& count = series.counts[std::string(name)];
  if (count == kMaxSeries) return &family.Add({{"overflow", "true"}}, args...);
  ++count;
  prometheus::Labels values;
  for (const Label& label : labels) values.emplace(label.name, label.value);
  return series.index[key] = &family.Add(values, args...);
}

const prometheus::Histogram::BucketBoundaries& buckets() {
  static const auto* const instance = new prometheus::Histogram::BucketBoundaries{
      0.0001, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60};
  return *instance;
}

// Dashboards read these of every component.
std::string process_metrics() {
  std::size_t pages = 0;
  std::size_t resident = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident;
  return fmt::format(
      "# HELP process_cpu_seconds_total User and system CPU time.\n"
      "# TYPE process_cpu_seconds_total counter\nprocess_cpu_seconds_total {}\n"
      "# HELP process_resident_memory_bytes Resident memory.\n"
      "# TYPE process_resident_memory_bytes gauge\nprocess_resident_memory_bytes {}\n",
      static_cast<double>(std::clock()) / CLOCKS_PER_SEC, resident * ::getpagesize());
}

}  // namespace

Counter::Counter(std::string_view name, std::string_view help, Labels labels)
    : series_(find_series(prometheus::BuildCounter(), name, help, labels)) {}

void Counter::add(double amount) const {
  static_cast<prometheus::Counter*>(series_)->Increment(amount);
}

Gauge::Gauge(std::string_view name, std::string_view help, Labels labels)
    : series_(find_series(prometheus::BuildGauge(), name, help, labels)) {}

void Gauge::set(double value) const { static_cast<prometheus::Gauge*>(series_)->Set(value); }

void Gauge::add(double amount) const {
  static_cast<prometheus::Gauge*>(series_)->Increment(amount);
}

Histogram::Histogram(std::string_view name, std::string_view help, Labels labels)
    : series_(find_series(prometheus::BuildHistogram(), name, help, labels, buckets())) {}

void Histogram::observe(double seconds) const {
  static_cast<prometheus::Histogram*>(series_)->Observe(seconds);
}

std::string render() {
  return prometheus::TextSerializer().Serialize(all_series().registry.Collect()) +
         process_metrics();
}

}  // namespace keelson::metrics

#include "keelson/base/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace keelson::metrics {
namespace {

// Never destroyed, so that a thread may still count while the process exits.
prometheus::Registry& registry() {
  static auto* const instance = new prometheus::Registry();
  return *instance;
}

template <class Builder, class... Args>
void* find_series(Builder builder, std::string_view name, std::string_view help, Labels labels,
                  Args... args) {
  prometheus::Labels values;
  for (const Label& label : labels) values.emplace(label.name, label.value);
  return &builder.Name(std::string(name))
              .Help(std::string(help))
              .Register(registry())
              .Add(values, std::move(args)...);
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
    : series_(find_series(
          prometheus::BuildHistogram(), name, help, labels,
          prometheus::Histogram::BucketBoundaries{0.0001, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                                  0.1, 0.25, 1, 2.5, 10, 60})) {}

void Histogram::observe(double seconds) const {
  static_cast<prometheus::Histogram*>(series_)->Observe(seconds);
}

std::string render() { return prometheus::TextSerializer().Serialize(registry().Collect()); }

}  // namespace keelson::metrics

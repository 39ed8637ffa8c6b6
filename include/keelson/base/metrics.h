#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

// The process's Prometheus metrics. Any thread. A series lasts as long as the process, so label
// values must come from a bounded set. Constructing a handle looks the series up, so on a hot path
// construct it once and keep it.
namespace keelson::metrics {

struct Label {
  std::string_view name;
  std::string_view value;
};
using Labels = std::initializer_list<Label>;

class Counter {
 public:
  Counter(std::string_view name, std::string_view help, Labels labels = {});
  void add(double amount = 1) const;

 private:
  void* series_;
};

class Gauge {
 public:
  Gauge(std::string_view name, std::string_view help, Labels labels = {});
  void set(double value) const;
  void add(double amount) const;

 private:
  void* series_;
};

// A histogram of durations in seconds, with buckets from 0.1 ms to 60 s.
class Histogram {
 public:
  Histogram(std::string_view name, std::string_view help, Labels labels = {});
  void observe(double seconds) const;

 private:
  void* series_;
};

// Every series in Prometheus' text format.
std::string render();

}  // namespace keelson::metrics

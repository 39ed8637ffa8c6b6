#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/async/concurrency_limit.h"
#include "keelson/base/metrics.h"
#include "keelson/server/request.h"

namespace keelson::proxy::flow_control {

// A PriorityLevelConfiguration, with its share of the seats worked out. Immutable: any thread.
struct PriorityLevel {
  std::string name;
  std::string uid;
  bool is_exempt = false;
  std::int64_t shares = 0;
  std::int64_t nominal_seats = 0;
  std::int64_t lendable_seats = 0;
  // With all that it may borrow.
  std::int64_t most_seats = 0;
  // The most seats that one request takes.
  std::int64_t max_width = 1;
  // A level without queues rejects what finds no seat.
  std::int64_t queues = 0;
  std::int64_t hand_size = 0;
  std::int64_t queue_length_limit = 0;
  // The seats in use on all threads. The count outlasts changes to the configuration.
  ConcurrencyLimit seats;
  metrics::Gauge executing_seats;
  metrics::Gauge waiting_requests;
};

// Immutable: any thread.
struct FlowSchema {
  FlowSchema(Object schema, std::size_t level_index);

  // Equal for the requests of one flow.
  std::uint64_t flow_of(const UserInfo& user, const Attributes& asked) const;
  // `reason` is one of kube-apiserver's: queue-full, concurrency-limit or time-out.
  void count_rejection(std::string_view reason) const;

  Object object;
  // Its priority level, among those of its Configuration.
  std::size_t level;
  metrics::Counter dispatched;
  metrics::Histogram waited;
};

// The cluster's FlowSchemas and priority levels. Immutable: any thread.
struct Configuration {
  // `seats` are shared out among the levels. It fails without the FlowSchemas "exempt" and
  // "catch-all", which the API server makes again when they are missing.
  static Result<Configuration> make(const std::vector<Object>& schemas,
                                    const std::vector<Object>& levels, std::int64_t seats,
                                    const Configuration& before);

  bool is_on() const { return !schemas.empty(); }
  // The first schema that matches, or else catch-all. Only while is_on().
  const FlowSchema& classify(const UserInfo& user, const Attributes& asked) const;
  // The seats that levels would lend at this moment, less those that are borrowed already.
  std::int64_t spare_seats() const;

  // False until the cluster has been asked.
  bool is_known = false;
  // In the order in which they are tried.
  std::vector<FlowSchema> schemas;
  std::vector<PriorityLevel> levels;
};

}  // namespace keelson::proxy::flow_control

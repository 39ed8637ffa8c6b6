#pragma once

#include <deque>
#include <functional>
#include <set>
#include <string>
#include <unordered_map>

#include "keelson/async/scope.h"
#include "keelson/base/metrics.h"
#include "keelson/client/client.h"
#include "keelson/controller/plan.h"

namespace keelson::controller {

// Writes Events in the background. No work depends on them, so under pressure, or without the right
// to write them, they are dropped and counted.
class EventWriter {
 public:
  EventWriter(Client client, std::string source, std::function<Timestamp()> clock);

  void record(const Event& event);
  // Ends once those recorded so far are written or dropped.
  Task<> flush() { return writing_.join(); }

 private:
  // An Event that is counted up when it happens again.
  struct Series {
    std::string name;
    std::int64_t count = 0;
    Instant last;
  };

  bool within_rate(const Event& event);
  Task<> write_all();
  Task<Result<>> write(Event event);

  Client client_;
  std::string source_;
  std::function<Timestamp()> clock_;
  std::deque<Event> waiting_;
  // The hashes of the Events that are being written.
  std::set<std::size_t> in_flight_;
  std::unordered_map<std::size_t, Series> series_;
  // By object: when it may have a full burst of Events again.
  std::unordered_map<std::size_t, Instant> rested_at_;
  Instant paused_until_;
  bool has_reported_refusal_ = false;
  metrics::Counter dropped_;
  Scope writing_;
};

// Equal for two Events that say the same about one object.
std::size_t hash_of(const Event& event);

}  // namespace keelson::controller

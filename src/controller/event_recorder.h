#pragma once

#include <unordered_map>

#include "src/controller/event_writer.h"
#include "src/controller/work.h"

namespace keelson::controller {

// Logs Events, and hands them to a writer.
class EventRecorder {
 public:
  explicit EventRecorder(bool only_log) : only_log_(only_log) {}

  // With `quiet`, a Normal Event is logged at the debug level.
  void record(EventWriter& writer, const Event& event, bool quiet = false) const;
  // Makes the warnings among `events` this key's. Each is recorded once, however many keys have it.
  void replace_warnings(EventWriter& writer, Work& work, const std::vector<Event>& events);

 private:
  bool only_log_;
  // By hash_of(): how many keys have each warning.
  std::unordered_map<std::size_t, std::size_t> holders_;
  metrics::Gauge standing_{"keelson_warnings", "Warnings about objects that still hold."};
};

}  // namespace keelson::controller

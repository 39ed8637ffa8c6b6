#pragma once

#include <unordered_map>

#include "src/controller/event_writer.h"
#include "src/controller/work.h"

namespace keelson::controller {

// Tells Events in the log and as Events.
class EventRecorder {
 public:
  EventRecorder(Client client, std::string source, std::function<Timestamp()> clock, bool only_log)
      : events_(std::move(client), std::move(source), std::move(clock)), only_log_(only_log) {}

  void record(const Event& event);
  // Makes the warnings among `Events` this key's. Each is told once, however many keys have it.
  void replace_warnings(Work& work, const std::vector<Event>& events);
  Task<> flush() { return events_.flush(); }

 private:
  EventWriter events_;
  bool only_log_;
  std::unordered_map<std::size_t, std::size_t> holders_;
  metrics::Gauge standing_{"keelson_warnings", "Warnings about objects that still hold."};
};

}  // namespace keelson::controller

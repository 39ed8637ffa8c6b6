#pragma once

#include <unordered_map>

#include "src/controller/events.h"
#include "src/controller/work.h"

namespace keelson::controller {

// Tells notices in the log and as Events.
class Notices {
 public:
  Notices(Client client, std::string source, std::function<Timestamp()> clock, bool only_log)
      : events_(std::move(client), std::move(source), std::move(clock)), only_log_(only_log) {}

  void tell(const Notice& notice);
  // Makes the warnings among `notices` this key's. Each is told once, however many keys have it.
  void replace_warnings(Work& work, const std::vector<Notice>& notices);
  Task<> flush() { return events_.flush(); }

 private:
  Events events_;
  bool only_log_;
  std::unordered_map<std::size_t, std::size_t> holders_;
  metrics::Gauge standing_{"keelson_warnings", "Warnings about objects that still hold."};
};

}  // namespace keelson::controller

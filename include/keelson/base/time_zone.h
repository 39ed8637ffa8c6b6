#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "keelson/base/result.h"
#include "keelson/base/time.h"

namespace keelson {

// A time zone. The default one is UTC. Immutable: any thread, and a copy is O(1).
class TimeZone {
 public:
  TimeZone() = default;
  // By a name such as "Europe/Paris", from /usr/share/zoneinfo. An empty name is UTC.
  static Result<TimeZone> load(std::string_view name);
  // That of the variable TZ, or else of /etc/localtime.
  static TimeZone local();

  // How far its clocks are ahead of UTC at that moment.
  std::chrono::seconds offset_at(std::chrono::sys_seconds time) const;
  // RFC 3339 in whole seconds, with this zone's offset.
  std::string format(Timestamp time) const;

 private:
  struct Rules;
  std::shared_ptr<const Rules> rules_;
};

}  // namespace keelson

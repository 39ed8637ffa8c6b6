#include "keelson/base/time_zone.h"

#include <cctz/time_zone.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "keelson/base/text.h"

namespace keelson {
namespace {

// Names are checked before cctz sees them: it would open any file's path as a zone, and it caches
// every name that it is asked for without limit.
bool is_installed_zone(const std::string& name) {
  const auto plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || std::string_view("/_+-").contains(c);
  };
  const char* chosen = std::getenv("TZDIR");  // NOLINT(concurrency-mt-unsafe)
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/usr/share/zoneinfo";
  return std::ranges::all_of(name, plain) && !name.starts_with('/') && !name.contains("//") &&
         access((folder + "/" + name).c_str(), R_OK) == 0;
}

}  // namespace

struct TimeZone::Rules {
  cctz::time_zone zone;
};

Result<TimeZone> TimeZone::load(std::string_view name) {
  TimeZone loaded;
  if (name.empty() || name == "UTC") return loaded;
  const std::string file(name);
  Rules rules;
  if (!is_installed_zone(file) || !cctz::load_time_zone(file, &rules.zone))
    return fail("unknown time zone {}", quote(name));
  loaded.rules_ = std::make_shared<const Rules>(rules);
  return loaded;
}

TimeZone TimeZone::local() {
  TimeZone found;
  found.rules_ = std::make_shared<const Rules>(Rules{cctz::local_time_zone()});
  return found;
}

std::chrono::seconds TimeZone::offset_at(std::chrono::sys_seconds time) const {
  return std::chrono::seconds(rules_ ? rules_->zone.lookup(time).offset : 0);
}

std::string TimeZone::format(Timestamp time) const {
  const auto second = std::chrono::floor<std::chrono::seconds>(time);
  if (offset_at(second) == 0s) return format_timestamp(time);
  return cctz::format("%Y-%m-%dT%H:%M:%S%Ez", second, rules_->zone);
}

}  // namespace keelson

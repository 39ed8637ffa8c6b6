#include "src/controller/event_recorder.h"

#include "keelson/base/log.h"

#include "src/controller/describe.h"

namespace keelson::controller {

void EventRecorder::record(const Event& event) {
  log::write(event.is_warning ? log::Level::warning : log::Level::info, event.message,
             {{"object", name_of(event.about)}, {"reason", event.reason}});
  if (!only_log_) events_.record(event);
}

void EventRecorder::replace_warnings(Work& work, const std::vector<Event>& events) {
  std::vector<std::size_t> warnings;
  for (const Event& event : events) {
    if (!event.is_warning) continue;
    warnings.push_back(hash_of(event));
    if (holders_[warnings.back()]++ > 0) continue;
    standing_.add(1);
    record(event);
  }
  for (const std::size_t old : std::exchange(work.warnings, std::move(warnings))) {
    if (--holders_[old] > 0) continue;
    holders_.erase(old);
    standing_.add(-1);
  }
}

}  // namespace keelson::controller

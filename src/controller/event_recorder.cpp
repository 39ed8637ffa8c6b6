#include "src/controller/event_recorder.h"

#include "keelson/base/log.h"

#include "src/controller/describe.h"

namespace keelson::controller {

void EventRecorder::record(EventWriter& writer, const Event& event, bool quiet) const {
  const log::Level normal = quiet ? log::Level::debug : log::Level::info;
  log::write(event.is_warning ? log::Level::warning : normal, event.message,
             {{"object", name_of(event.about)}, {"reason", event.reason}});
  if (!only_log_) writer.record(event);
}

void EventRecorder::replace_warnings(EventWriter& writer, Work& work,
                                     const std::vector<Event>& events) {
  std::vector<std::size_t> warnings;
  for (const Event& event : events) {
    if (!event.is_warning) continue;
    warnings.push_back(hash_of(event));
    if (holders_[warnings.back()]++ > 0) continue;
    standing_.add(1);
    record(writer, event);
  }
  for (const std::size_t old : std::exchange(work.warnings, std::move(warnings))) {
    if (--holders_[old] > 0) continue;
    holders_.erase(old);
    standing_.add(-1);
  }
}

}  // namespace keelson::controller

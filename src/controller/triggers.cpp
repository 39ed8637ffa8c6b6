#include "src/controller/triggers.h"

#include "src/controller/tracked_view.h"

namespace keelson::controller {

void Triggers::add(Trigger trigger) {
  const Source* source = &shared_->sources.of(trigger.resource);
  armed_.push_back({.source = source, .trigger = std::move(trigger)});
}

void Triggers::catch_up() {
  for (Armed& armed : armed_) {
    if (std::exchange(armed.has_caught_up, true)) continue;
    for (const auto& [key, object] : armed.source->snapshot.objects()) {
      fire(armed, {.after = object}, Queue::Priority::background);
    }
  }
}

void Triggers::changed(const Source& source, const Change& change, Queue::Priority priority) {
  for (Armed& armed : armed_) {
    if (armed.source == &source) fire(armed, change, priority);
  }
}

void Triggers::retry() {
  for (Armed& armed : armed_) {
    for (const auto& [key, change] : std::exchange(armed.deferred, {})) {
      fire(armed, change, Queue::Priority::background);
    }
  }
}

void Triggers::fire(Armed& armed, const Change& change, Queue::Priority priority) {
  const auto tracked = std::make_shared<TrackedView>(shared_, nullptr);
  View view(tracked);
  const std::vector<Key> keys = armed.trigger.keys(change, view);
  const Key& changed_key = change.latest().key();
  if (tracked->close().is_incomplete || armed.deferred.contains(changed_key)) {
    // Changes to one object merge, from the first state to the last.
    Change& merged = armed.deferred.try_emplace(changed_key, change).first->second;
    merged.after = change.after;
    if (!merged.before && !merged.after) armed.deferred.erase(changed_key);
  }
  for (const Key& key : keys) queue_->wake(queue_->work_for(key), priority);
}

}  // namespace keelson::controller

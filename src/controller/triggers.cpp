#include "src/controller/triggers.h"

#include "src/controller/tracked_view.h"

namespace keelson::controller {

Triggers::Triggers(SharedState* shared, Queue* queue,
                   const std::vector<InputTrigger>& input_triggers)
    : shared_(shared), queue_(queue) {
  for (const InputTrigger& trigger : input_triggers) on_inputs_.push_back({.trigger = trigger});
}

void Triggers::add(Trigger trigger) {
  const Source* source = &shared_->sources.of(trigger.resource);
  on_resources_.push_back({.source = source, .trigger = std::move(trigger)});
}

void Triggers::update(const std::vector<Trigger>& triggers) {
  const std::vector<Resource> known = resources();
  std::erase_if(on_resources_, [&](const OnResource& on) {
    return std::ranges::count(triggers, on.trigger.resource, &Trigger::resource) == 0;
  });
  for (const Trigger& trigger : triggers) {
    if (std::ranges::count(known, trigger.resource) == 0) add(trigger);
  }
}

std::vector<Resource> Triggers::resources() const {
  std::vector<Resource> all;
  for (const OnResource& on : on_resources_) all.push_back(on.trigger.resource);
  return all;
}

void Triggers::catch_up() {
  if (following_.size() == 0) {
    for (OnInput& on : on_inputs_) following_.spawn(follow(&on));
  }
  for (OnResource& on : on_resources_) {
    if (std::exchange(on.has_caught_up, true)) continue;
    for (const auto& [key, object] : on.source->snapshot.objects()) {
      fire(on, {.after = object}, Queue::Priority::background);
    }
  }
}

void Triggers::changed(const Source& source, const Change& change, Queue::Priority priority) {
  for (OnResource& on : on_resources_) {
    if (on.source == &source) fire(on, change, priority);
  }
}

void Triggers::retry() {
  for (OnInput& on : on_inputs_) fire(on);
  for (OnResource& on : on_resources_) {
    for (const auto& [key, change] : std::exchange(on.deferred, {})) {
      fire(on, change, Queue::Priority::background);
    }
  }
}

void Triggers::fire(OnResource& on, const Change& change, Queue::Priority priority) {
  const auto tracked = std::make_shared<TrackedView>(shared_, nullptr, nullptr);
  View view(tracked);
  const std::vector<Key> keys = on.trigger.keys(change, view);
  const Key& changed_key = change.latest().key();
  if (tracked->close().is_incomplete || on.deferred.contains(changed_key)) {
    // Changes to one object merge, from the first state to the last.
    Change& merged = on.deferred.try_emplace(changed_key, change).first->second;
    merged.after = change.after;
    if (!merged.before && !merged.after) on.deferred.erase(changed_key);
  }
  for (const Key& key : keys) queue_->wake(queue_->work_for(key), priority);
}

void Triggers::fire(OnInput& on) {
  const std::shared_ptr<const void> latest = detail::load(*on.trigger.input);
  if (latest == on.handled) return;
  const auto tracked = std::make_shared<TrackedView>(shared_, nullptr, nullptr);
  View view(tracked);
  for (const Key& key : on.trigger.keys(on.handled.get(), latest.get(), view))
    queue_->wake(queue_->work_for(key));
  if (!tracked->close().is_incomplete) on.handled = latest;
}

Task<> Triggers::follow(OnInput* on) {
  for (std::shared_ptr<const void> known;;) {
    known = co_await detail::next_value(on->trigger.input, known, Instant::max());
    fire(*on);
  }
}

}  // namespace keelson::controller

#include "src/controller/queue.h"

namespace keelson::controller {

namespace {

ObjectId id_of_work(const Key& key, const Source* source) {
  return {source != nullptr ? source->id + 1 : 0, key};
}

}  // namespace

Work& Queue::work_for(const Key& key, const Source* source) {
  const auto [at, added] = works_.try_emplace(id_of_work(key, source));
  if (added) {
    at->second.key = key;
    at->second.source = source;
    at->second.queue = this;
  }
  return at->second;
}

Work* Queue::find(const Key& key, const Source* source) {
  const auto at = works_.find(id_of_work(key, source));
  return at != works_.end() ? &at->second : nullptr;
}

void Queue::forget(Work& work) { works_.erase(id_of_work(work.key, work.source)); }

void Queue::wake(Work& work, Priority priority) {
  if (priority == Priority::urgent && batch_period_ > 0s && !work.is_held) {
    // Keys that are woken at about the same time run together, which costs much less CPU than
    // waking the thread for each.
    const Instant present = now();
    if (batch_due_ < present + batch_period_ * 3 / 4) batch_due_ = present + batch_period_;
    wake_at(work, batch_due_);
  } else {
    line_up(work, priority);
  }
}

void Queue::line_up(Work& work, Priority priority) {
  if (work.place == Work::Place::running) {
    work.woken_while_running = true;
    return;
  }
  if (work.is_held) priority = Priority::first;
  const bool is_urgent = priority != Priority::background;
  std::list<Work*>& line = is_urgent ? urgent_ : background_;
  const auto before = priority == Priority::first ? line.begin() : line.end();
  if (work.place == Work::Place::idle) {
    work.position = line.insert(before, &work);
    if (metrics_) metrics_->added(work, waiting());
  } else if (work.place == Work::Place::background && is_urgent) {
    line.splice(before, background_, work.position);
  } else if (priority == Priority::first) {
    line.splice(before, urgent_, work.position);
  } else {
    return;
  }
  work.place = is_urgent ? Work::Place::urgent : Work::Place::background;
  changed_.notify();
}

void Queue::wake_at(Work& work, Instant time) {
  if (work.timer && (*work.timer)->first <= time) return;
  clear_timer(work);
  work.timer = timers_.emplace(time, &work);
  changed_.notify();
}

void Queue::wake_readers_of(std::uint64_t sources) {
  for (auto& [key, work] : works_) {
    if ((work.sources_read & sources) != 0) wake(work, Priority::background);
  }
}

void Queue::wake_waiters_for(std::uint64_t sources) {
  for (auto& [key, work] : works_) {
    if ((work.sources_awaited & sources) != 0) wake(work);
  }
}

void Queue::wake_all() {
  for (auto& [key, work] : works_) wake(work, Priority::background);
}

Work* Queue::take() {
  while (!timers_.empty() && timers_.begin()->first <= now()) {
    Work& due = *timers_.begin()->second;
    clear_timer(due);
    line_up(due, Priority::urgent);
  }
  // Every eighth turn goes to a background key, or a busy cluster would starve those.
  const bool backgrounds_turn = ++turns_ % 8 == 0 && !background_.empty();
  std::list<Work*>& line = urgent_.empty() || backgrounds_turn ? background_ : urgent_;
  if (line.empty()) return nullptr;
  Work* work = line.front();
  line.pop_front();
  clear_timer(*work);
  work->place = Work::Place::running;
  work->is_held = false;
  if (metrics_) metrics_->taken(*work, waiting());
  return work;
}

void Queue::done(Work& work) {
  work.place = Work::Place::idle;
  if (metrics_) metrics_->done(work);
  if (std::exchange(work.woken_while_running, false)) line_up(work, Priority::urgent);
  changed_.notify();
}

detail::Wait Queue::changed(bool for_timers) {
  return changed_.wait_until(for_timers && !timers_.empty() ? timers_.begin()->first
                                                            : Instant::max());
}

void Queue::clear_timer(Work& work) {
  if (work.timer) timers_.erase(*work.timer);
  work.timer.reset();
}

}  // namespace keelson::controller

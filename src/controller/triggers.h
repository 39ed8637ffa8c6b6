#pragma once

#include <deque>
#include <map>

#include "src/controller/queue.h"
#include "src/controller/shared_state.h"

namespace keelson::controller {

// Runs one controller's triggers, and wakes the keys that they name.
class Triggers {
 public:
  Triggers(SharedState* shared, Queue* queue) : shared_(shared), queue_(queue) {}

  void add(Trigger trigger);
  // Runs, for every cached object, those that have not yet.
  void catch_up();
  void changed(const Source& source, const Change& change, Queue::Priority priority);
  // Runs again what could not be told while a cache was loading.
  void retry();

 private:
  struct Armed {
    const Source* source;
    Trigger trigger;
    bool has_caught_up = false;
    std::map<Key, Change> deferred;
  };

  void fire(Armed& armed, const Change& change, Queue::Priority priority);

  SharedState* shared_;
  Queue* queue_;
  std::deque<Armed> armed_;
};

}  // namespace keelson::controller

#pragma once

#include <deque>
#include <map>

#include "src/controller/common.h"
#include "src/controller/queue.h"

namespace keelson::controller {

// Runs one controller's triggers, and wakes the keys that they name.
class Triggers {
 public:
  Triggers(Common* common, Queue* queue) : common_(common), queue_(queue) {}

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

  Common* common_;
  Queue* queue_;
  std::deque<Armed> armed_;
};

}  // namespace keelson::controller

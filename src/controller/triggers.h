#pragma once

#include <list>
#include <map>

#include "src/controller/queue.h"
#include "src/controller/shared_state.h"

namespace keelson::controller {

// Runs one controller's triggers, and wakes the keys that they name.
class Triggers {
 public:
  Triggers(SharedState* shared, Queue* queue, const std::vector<InputTrigger>& input_triggers);

  void add(Trigger trigger);
  // Adds the triggers of resources that have none yet, and drops those of resources that are
  // missing from `triggers`.
  void update(const std::vector<Trigger>& triggers);
  std::vector<Resource> resources() const;

  // Runs each new trigger for every cached object, and starts to follow the inputs.
  void catch_up();
  void changed(const Source& source, const Change& change, Queue::Priority priority);
  // Runs again the triggers that read a cache which was loading.
  void retry();

 private:
  struct OnResource {
    const Source* source;
    Trigger trigger;
    bool has_caught_up = false;
    std::map<Key, Change> deferred;
  };
  struct OnInput {
    InputTrigger trigger;
    // The last version for which the trigger could name all its keys.
    std::shared_ptr<const void> handled;
  };

  void fire(OnResource& on, const Change& change, Queue::Priority priority);
  void fire(OnInput& on);
  Task<> follow(OnInput* on);

  SharedState* shared_;
  Queue* queue_;
  std::list<OnResource> on_resources_;
  std::vector<OnInput> on_inputs_;
  Scope following_;
};

}  // namespace keelson::controller

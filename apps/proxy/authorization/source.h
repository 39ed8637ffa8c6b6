#pragma once

#include <vector>

#include "keelson/async/threads.h"
#include "keelson/cache/field_mask.h"
#include "keelson/cache/snapshot.h"
#include "keelson/client/client.h"

namespace keelson::proxy::authorization {

// One resource that decisions rest on. Unlike a Cache, it knows how old its objects may be, and
// hides them once that is too old. Any thread; copies see the same objects.
class Source {
 public:
  struct Options {
    Resource resource;
    FieldMask fields;
    // Returns the map that is kept of an object, beside its namespace and name.
    Value (*summarize)(const Object& object) = nullptr;
    std::vector<Index> indexes;
  };

  explicit Source(Options options) : options_(std::move(options)) {}

  // Watches the resource until the task is dropped. This source must outlive the task.
  Task<> follow(Client client, Duration max_staleness) const;

  // Whether the resource has been listed, or found not to be served.
  bool has_loaded() const { return state_.latest()->has_loaded; }
  // The objects, or none when the watch has been silent for longer than `max_staleness`. Objects
  // only ever grant rights, so having none allows nothing.
  Snapshot objects() const;

 private:
  struct State {
    Snapshot objects;
    bool has_loaded = false;
    Instant expiry = Instant::min();
  };
  class Sink;

  Options options_;
  Published<State> state_;
};

}  // namespace keelson::proxy::authorization

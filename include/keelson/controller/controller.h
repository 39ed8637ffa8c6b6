#pragma once

#include <string>
#include <variant>
#include <vector>

#include "keelson/async/task.h"
#include "keelson/base/pure.h"
#include "keelson/client/client.h"
#include "keelson/controller/plan.h"
#include "keelson/controller/view.h"

namespace keelson {

// Runs for each object that exists.
using ObjectReconciler = Pure<Result<Plan>(const Object&, View&)>;
// Runs for a key, whether or not an object has it.
using KeyReconciler = Pure<Result<Plan>(const Key&, View&)>;
// For work that must call out. What it does by itself is outside --dry-run and the lease's check.
using AsyncReconciler = Pure<Task<Result<Plan>>(Key, View, Client)>;

// Names the keys that a change to another object brings into being, such as one for each copy
// that a new source needs. Keys that have already read the object need none. It runs for every
// object at the start, and what it reads is not remembered.
struct Trigger {
  Resource resource;
  Pure<std::vector<Key>(const Change&, View&)> keys;
};

// A function from what the cluster holds to what should be written. A plain value.
//
// Each object of `resource` is a key. A key runs again when something that it read changes, after
// an error (with backoff) and at each resync, and never twice at once. A key whose object is
// missing or not `wanted` is forgotten once its plan is empty, until its object or a trigger
// brings it back.
struct Controller {
  // For logs and metrics.
  std::string name;
  Resource resource;
  std::variant<ObjectReconciler, KeyReconciler, AsyncReconciler> reconcile;
  // Which objects are keys by themselves. Without it, all.
  Pure<bool(const Object&)> wanted;
  std::vector<Trigger> triggers;
  // How many keys may be writing at once.
  std::size_t concurrency = 16;
  // A key that a change wakes runs this much later, so that one run serves many changes.
  Duration batch_period{};
  // The reason of the Event that tells of a failed run.
  std::string failure_reason = "ReconcileFailed";
  // Logs its writes at the debug level, and not as information.
  bool quiet = false;
};

}  // namespace keelson

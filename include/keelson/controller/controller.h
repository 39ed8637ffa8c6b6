#pragma once

#include <memory>
#include <optional>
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
// For work that must call out. What it writes through the Client is outside --dry-run and the
// check of the Lease, so use the plan or View::execute().
using AsyncReconciler = Pure<Task<Result<Plan>>(Key, View, Client)>;

// Names the keys that a change to another object brings into being, such as one for each copy
// that a new source needs. Keys that have already read the object need none. It runs for every
// object at the start, and what it reads is not remembered. Where the cache has `fields`, it runs
// only for changes to those.
struct Trigger {
  Resource resource;
  Pure<std::vector<Key>(const Change&, View&)> keys;
};

// The same for a published value, such as a list of rules that each need keys of their own.
struct InputTrigger {
  // `keys` gets the version that it last saw, or nullptr at the start, and the latest.
  template <class T>
  InputTrigger(const Published<T>& published,
               std::vector<Key> (*typed_keys)(const T* before, const T& after, View&))
      : input(published.cell()),
        keys(
            [](const void* before, const void* after, View& view, decltype(typed_keys) call) {
              return call(static_cast<const T*>(before), *static_cast<const T*>(after), view);
            },
            typed_keys) {}

  std::shared_ptr<detail::Cell> input;
  Pure<std::vector<Key>(const void*, const void*, View&)> keys;
};

// A function from what the cluster holds to what should be written. A plain value.
//
// Each object of `resource` is a key. A key runs again when something that it read changes, after
// an error (with backoff) and at each resync, and never twice at once. A key whose object is
// missing or not `wanted` is forgotten once its plan is empty and waits for nothing, until its
// object or a trigger brings it back.
struct Controller {
  // For logs and metrics.
  std::string name;
  // It may be empty, for a controller whose keys all come from triggers or `more_resources`.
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

  // What it reads. These are merged with what others need of the same resources, so that each has
  // one watch, and they last as long as the controller does. Its own resources and its triggers'
  // are watched whole unless they are here, or the program has a cache of them.
  std::vector<CacheOptions> caches;
  // Further resources whose objects are keys too, for a controller of many kinds. View::resource()
  // tells a KeyReconciler which one a key belongs to.
  std::vector<Resource> more_resources;
  std::vector<InputTrigger> input_triggers;
  // Gives it a client of its own, with that field manager, limit of requests and ServiceAccount.
  // The name is also the source of its Events. Caches always use the program's client.
  std::optional<ClientOptions> client;
  // Its label "name" in the metrics `workqueue_*`, where that is not `name`.
  std::string workqueue_name;
};

}  // namespace keelson

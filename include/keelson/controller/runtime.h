#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "keelson/cache/cache.h"
#include "keelson/controller/controller.h"

namespace keelson {

struct RuntimeOptions {
  // The source of Events.
  std::string name = "keelson";
  // Print each plan to standard output in place of carrying it out.
  bool dry_run = false;
  // How often every key runs for no reason. Zero is never.
  Duration resync_period = 10h;
  // Asked before every write; see Manager for the lease behind it.
  std::function<bool()> may_write;
  // In place of the wall clock, for a simulation.
  std::function<Timestamp()> clock;
  // The most bytes kept for View::whole().
  std::size_t whole_object_bytes = 8U << 20U;
};

// Caches, one for each resource, and the controllers that read them. One loop.
class Runtime {
 public:
  using OneLoop = void;

  Runtime(Client client, RuntimeOptions options);
  ~Runtime();

  // Starts a cache, in place of any that the resource had. It may be called at any time.
  void watch(CacheOptions options);
  void unwatch(const Resource& resource);
  // nullptr when it is not watched. Do not keep it across a wait.
  const Cache* cache(const Resource& resource) const;
  // Calls `listener` with the changes of whichever cache the resource has. It must not call
  // watch() or unwatch(): wake a task for that.
  void listen(const Resource& resource, Cache::Listener listener);

  // Watches its resource and its triggers' whole, unless they are watched already.
  void add(Controller controller);
  // Adds a trigger to a controller that may be running, and runs it for what is cached.
  void add_trigger(std::string_view controller, Trigger trigger);
  void enqueue(std::string_view controller, const Key& key);
  // What the key's last plan to be carried out asked to remember, or null.
  Value remembered(std::string_view controller, const Key& key) const;
  // An Event that no plan asked for.
  void record(const Event& event);
  // An earlier name of record().
  void tell(const Event& event) { record(event); }

  // The wall clock, as reconcilers see it.
  Timestamp time() const;

  // Controllers wait for this; caches do not, so a standby is ready to take over.
  void start();
  // Ends once every cache has loaded and no key is queued or running. Counts the keys that keep
  // failing, and the caches that have failed to load for ten seconds.
  Task<std::size_t> settled();
  // Starts no further key, and ends when those in hand and their Events are done.
  Task<> stop();
  // The resources that are loading, or whose watch has failed for longer than `timeout`.
  std::vector<std::string> unready(Duration timeout) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace keelson

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "keelson/cache/cache.h"
#include "keelson/client/api_resources.h"
#include "keelson/controller/controller.h"

namespace keelson {

struct RuntimeOptions {
  // The source of Events.
  std::string name = "keelson";
  // Print each plan to standard output in place of carrying it out.
  bool dry_run = false;
  // How often every key runs for no reason. Zero is never.
  Duration resync_period = 10h;
  // Asked just before each attempt to send a plan's write. Manager answers from the Lease.
  std::function<bool()> may_write;
  // In place of the wall clock, for a simulation.
  std::function<Timestamp()> clock;
  // The most bytes kept for View::whole().
  std::size_t whole_object_bytes = 8U << 20U;
  // Also keep client-go's metrics `workqueue_*`, which standard dashboards read.
  bool workqueue_metrics = false;
  // Is given each decision of a reconciler, which is then neither carried out nor tried again. The
  // resource is the key's.
  std::function<void(std::string_view controller, const Resource&, const Key&, const Result<Plan>&)>
      divert;
};

// How Runtime::execute() carries out a plan. A plain value.
struct ExecuteOptions {
  // Stands for a controller's name in logs and metrics.
  std::string name;
  // False for work that only this replica knows of, such as what follows from a review that it
  // answered. Waiting for the Lease would lose that work.
  bool needs_lease = true;
  // As Controller::quiet.
  bool quiet = false;
};

// The outcome of a plan that did not fail. A plain value.
struct Executed {
  // As the server now has them, in the order of the replies. A delete gives none.
  std::vector<Object> written;
  // Those that Plan::OnRefusal::go_on_once let pass.
  std::vector<Error> refusals;
};

// Caches, one for each resource, and the controllers that read them. One loop.
class Runtime {
 public:
  using OneLoop = void;

  Runtime(Client client, RuntimeOptions options);
  ~Runtime();

  // Adds to what the program as a whole needs of a resource. It fails, and changes nothing, if one
  // watch cannot serve both that and the resource's other users. It may be called at any time.
  Result<> add_cache(CacheOptions options);
  // As add_cache(), if the query is the one that the program already has. Otherwise, or if they
  // conflict, it takes the place of the program's earlier cache, and logs that. A conflict with the
  // `caches` of a controller ends the process.
  void watch(CacheOptions options);
  // The watch ends, unless it is among the `caches` of a controller.
  void unwatch(const Resource& resource);
  // nullptr when it is not watched. Do not keep it across a wait.
  const Cache* cache(const Resource& resource) const;
  // Calls `listener` with the changes of whichever cache the resource has. It must not add or
  // remove caches or controllers: wake a task for that.
  void listen(const Resource& resource, Cache::Listener listener);
  // Calls `listener` when a cache finds that the cluster was restored from a backup, before any key
  // runs again. All keys have then lost their memory, as at a restart. State that is kept elsewhere
  // and holds resourceVersions is void too. The same limits apply as to listen().
  void on_restore(std::function<void()> listener);

  // What the API server serves, published again whenever that changes. The first call starts it,
  // with a cache of the CRDs' metadata. A new CRD shows within a second, and an aggregated API, or
  // a CRD that may not be watched, within a minute.
  Published<ApiResources> discovery();

  // Fails, and changes nothing, if its name is taken or its caches conflict with others'.
  Result<> try_add(Controller controller);
  // The same, but a failure ends the process.
  void add(Controller controller);
  // Removes a controller. Its keys that are running are finished, and no other starts. Caches end
  // with their last user. A new controller of the same name waits for those keys.
  void remove(std::string_view controller);
  // Makes these the controllers of a group, as when the cluster's kinds change. It adds the new and
  // removes the missing, or fails and changes nothing. One that stays keeps its keys and settings.
  // It takes the new `caches` and `more_resources`, and gains or loses the triggers of resources
  // that are new or missing. One whose `resource` differs is removed and added again.
  Result<> set_controllers(std::string_view group, std::vector<Controller> controllers);
  // Adds a trigger to a controller that may be running, and runs it for what is cached.
  void add_trigger(std::string_view controller, Trigger trigger);
  void enqueue(std::string_view controller, const Key& key);
  // For a key of one of its `more_resources`.
  void enqueue(std::string_view controller, const Resource& resource, const Key& key);
  // What the key's last plan to be carried out asked to remember, or null.
  Value remembered(std::string_view controller, const Key& key) const;
  // Carries out a plan that no controller made, with the same checks: its live reads, its writes
  // and then its Events. It tries once, and may be called before start() and after stop().
  Task<Result<Executed>> execute(Plan plan, ExecuteOptions options);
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
  // Starts no further key, and ends when those that are running and their Events are done.
  Task<> stop();
  // The resources that are loading, or whose watch has failed for longer than `timeout`.
  std::vector<std::string> unready(Duration timeout) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace keelson

#include "apps/proxy/store/cluster_cache.h"

#include <algorithm>

#include "keelson/base/backoff.h"
#include "keelson/base/log.h"

namespace keelson::proxy {

bool CachedResources::is_ready() const {
  return unresolved == 0 && std::ranges::none_of(handles, [](const auto& handle) {
           return handle->snapshots.latest()->state == StoreSnapshot::State::loading;
         });
}

ClusterCache::ClusterCache(ClusterConfig config, Client client)
    : handle_{std::move(config), Published<CachedResources>()}, client_(std::move(client)) {}

ClusterCache::~ClusterCache() { set_resources({}); }

void ClusterCache::set_resources(const std::vector<std::string>& names) {
  std::erase_if(wanted_,
                [&](const auto& old) { return std::ranges::count(names, old.first) == 0; });
  for (const std::string& name : names) {
    const auto [at, is_new] = wanted_.try_emplace(name);
    if (is_new) at->second.task.spawn(cache(name, &at->second));
  }
  publish();
}

Task<> ClusterCache::cache(std::string name, Wanted* wanted) {
  Backoff backoff({.first = 500ms, .longest = 10s, .jitter = 0.1});
  std::string last_cause;
  auto layout = co_await look_up(name);
  for (; !layout; layout = co_await look_up(name)) {
    if (std::exchange(last_cause, layout.error().message()) != layout.error().message()) {
      log::warning("cannot cache a resource yet", {{"resource", name}, {"cause", last_cause}});
    }
    const bool is_unknown = layout.error().reason() == "NotFound";
    if (is_unknown && !std::exchange(wanted->is_resolved, true)) publish();
    const bool was_down = !is_unknown && co_await client_.wait_for_server();
    if (!was_down) co_await sleep_for(backoff.next());
  }

  constexpr std::size_t kMaxNewListeners = 4096;
  Store store(*layout);
  Barrier barrier(client_, &store);
  Mailbox<StoreListener> listeners(kMaxNewListeners);
  // Every watcher behind the proxy depends on this one watch, so it retries sooner than usual. What
  // cannot be watched is forwarded, and listed only to see whether that has changed.
  const WatchOptions options{
      .wire_json = true, .longest_pause = 3s, .poll_period = 1h, .replay = true};
  Scope tasks;
  tasks.spawn(watch(client_, {.resource = (*layout)->resource()}, &store, options));
  tasks.spawn(barrier.run());
  wanted->handle = std::make_shared<const ResourceHandle>(*layout, store.published(),
                                                          barrier.sender(), listeners.sender());
  wanted->is_resolved = true;
  publish();
  while (true) store.add_listener(co_await listeners.receive());
}

Task<Result<std::shared_ptr<const Layout>>> ClusterCache::look_up(std::string name) const {
  KEELSON_CO_TRY(const Resource resource, co_await client_.find_resource(name));
  KEELSON_CO_TRY(const Value list, co_await probe(client_, resource));
  co_return std::make_shared<const Layout>(resource, list);
}

void ClusterCache::publish() const {
  CachedResources resources;
  for (const auto& [name, wanted] : wanted_) {
    if (wanted.handle) resources.handles.push_back(wanted.handle);
    if (!wanted.is_resolved) ++resources.unresolved;
  }
  handle_.resources.publish(std::move(resources));
}

}  // namespace keelson::proxy

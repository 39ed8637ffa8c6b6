#include "apps/proxy/store/cluster_cache.h"

#include <algorithm>

#include "keelson/api/paths.h"
#include "keelson/base/backoff.h"
#include "keelson/base/log.h"
#include "keelson/http/url.h"

namespace keelson::proxy {
namespace {

// The reason of an error for a resource that exists, but whose requests must be forwarded.
constexpr std::string_view kNotCacheable = "NotCacheable";
constexpr Duration kBetweenCacheableChecks = 1min;

bool is_built_in(const Resource& resource) {
  return resource.group.empty() || resource.group == "apiextensions.k8s.io" ||
         resource.group == "apiregistration.k8s.io" || resource.group == "resource.k8s.io" ||
         protobuf::knows({resource.api_version(), resource.kind});
}

// Fails unless kube-apiserver serves the resource itself, as its APIService tells.
Task<Result<>> check_not_aggregated(Client client, Resource resource) {
  if (is_built_in(resource)) co_return Result<>();
  const std::string name = resource.version + "." + resource.group;
  KEELSON_CO_TRY(const std::string path, api_path({.group = "apiregistration.k8s.io",
                                                   .version = "v1",
                                                   .plural = "apiservices",
                                                   .namespaced = false}));
  const Result<Value> list = co_await client.call(
      {.target = path + "?fieldSelector=metadata.name%3D" + http::escape(name)});
  if (!list && list.error().code() == 403) {
    // Roles from before that right was asked for may let the proxy see that it is a custom
    // resource.
    if (co_await client.get(resources::custom_resource_definitions(),
                            Key("", resource.qualified_name()))) {
      co_return Result<>();
    }
    co_return Error(
        "it may be of an aggregated server; let the proxy list apiservices.apiregistration.k8s.io",
        kNotCacheable, 403);
  }
  // A server without the aggregation layer has no APIServices.
  if (!list && list.error().code() != 404) co_return list.error();
  if (!list || (*list)["items"][0].at({"spec", "service"}).is_null()) co_return Result<>();
  co_return Error("it is of an aggregated server, which may show each user other objects",
                  kNotCacheable);
}

}  // namespace

bool CachedResources::is_ready() const {
  return unresolved == 0 && std::ranges::none_of(handles, [](const auto& handle) {
           return handle->snapshots.latest()->state == StoreSnapshot::State::loading;
         });
}

ClusterCache::ClusterCache(ClusterConfig config, Client client, Encoding kept,
                           std::optional<ApiServers> servers)
    : handle_{std::move(config), Published<CachedResources>(), std::move(servers)},
      client_(std::move(client)),
      kept_(kept) {}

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
  while (true) {
    const std::shared_ptr<const Layout> layout = co_await until_cacheable(name, wanted);
    co_await race(run_store(layout, wanted), until_aggregated(layout->resource()));
    wanted->handle.reset();
    publish();
  }
}

Task<std::shared_ptr<const Layout>> ClusterCache::until_cacheable(std::string name,
                                                                  Wanted* wanted) {
  Backoff backoff({.first = 500ms, .longest = 10s, .jitter = 0.1});
  std::string last_cause;
  while (true) {
    const auto layout = co_await look_up(name);
    if (layout) co_return *layout;
    const Error& error = layout.error();
    const bool is_forwarded = error.reason() == kNotCacheable;
    if (std::exchange(last_cause, error.message()) != error.message()) {
      log::warning(is_forwarded ? "cannot cache a resource, so its requests are forwarded"
                                : "cannot cache a resource yet",
                   {{"resource", name}, {"cause", last_cause}});
    }
    const bool is_answer = is_forwarded || error.reason() == "NotFound";
    if (!is_answer && co_await client_.wait_for_server()) continue;
    // From a server that is ready, a 503 is about an aggregated server that is not.
    if ((is_answer || error.code() == 503) && !std::exchange(wanted->is_resolved, true)) publish();
    co_await sleep_for(is_forwarded ? jittered(kBetweenCacheableChecks, 0.1) : backoff.next());
  }
}

// An APIService can be pointed at an aggregated server at any time.
Task<> ClusterCache::until_aggregated(Resource resource) const {
  while (true) {
    co_await sleep_for(jittered(kBetweenCacheableChecks, 0.1));
    const Result<> checked = co_await check_not_aggregated(client_, resource);
    // A refusal does not count, since a server that is starting refuses everyone.
    if (!checked && checked.error().reason() == kNotCacheable && checked.error().code() == 0) break;
  }
}

Task<> ClusterCache::run_store(std::shared_ptr<const Layout> layout, Wanted* wanted) {
  constexpr std::size_t kMaxNewListeners = 4096;
  Store store(layout);
  Barrier barrier(client_, &store);
  Mailbox<StoreListener> listeners(kMaxNewListeners);
  // Every watcher behind the proxy depends on this one watch, so it retries sooner than usual. What
  // cannot be watched is forwarded, and listed only to see whether that has changed.
  const WatchOptions options{
      .wire_json = true, .longest_pause = 3s, .poll_period = 1h, .replay = true};
  Scope tasks;
  tasks.spawn(watch(client_, {.resource = layout->resource()}, &store, options));
  tasks.spawn(barrier.run());
  wanted->handle = std::make_shared<const ResourceHandle>(layout, store.published(),
                                                          barrier.sender(), listeners.sender());
  wanted->is_resolved = true;
  publish();
  while (true) store.add_listener(co_await listeners.receive());
}

Task<Result<std::shared_ptr<const Layout>>> ClusterCache::look_up(std::string name) const {
  KEELSON_CO_TRY(const Resource resource, co_await client_.find_resource(name));
  KEELSON_CO_CHECK(co_await check_not_aggregated(client_, resource));
  const Result<Value> list = co_await probe(client_, resource);
  if (!list) {
    co_return list.error().code() == 405 ? Error("it cannot be listed", kNotCacheable)
                                         : list.error();
  }
  co_return std::make_shared<const Layout>(resource, *list, kept_);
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

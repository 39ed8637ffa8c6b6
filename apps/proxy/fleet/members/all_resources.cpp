#include "apps/proxy/fleet/members/all_resources.h"

#include "keelson/base/backoff.h"
#include "keelson/base/log.h"
#include "keelson/client/api_resources.h"
#include "keelson/value/json.h"

namespace keelson::proxy::fleet {
namespace {

constexpr Duration kRediscoverAfter = 1min;
// Discovery shows a CRD a little after a watch does, so a change of the CRDs is followed by a
// second look.
constexpr Duration kDiscoveryLag = 3s;

Task<Result<bool>> may_list_and_watch(Client client, Resource resource) {
  for (const char* verb : {"list", "watch"}) {
    const Value asked =
        Value::map({{"verb", verb}, {"group", resource.group}, {"resource", resource.plural}});
    http::Request request{.method = "POST",
                          .target = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                          .body = to_json(Value().with({"spec", "resourceAttributes"}, asked))};
    request.headers.set("content-type", "application/json");
    KEELSON_CO_TRY(const Value review, co_await client.call(std::move(request)));
    if (!review["status"]["allowed"].as_bool()) co_return false;
  }
  co_return true;
}

// The right to a resource that is `known` is not checked again, since its watch shows a loss of it.
Task<Result<std::set<Resource>>> find_watchable(Client client, std::set<Resource> known) {
  KEELSON_CO_TRY(const ApiResources served, co_await discover_resources(client));
  const Resource everything{.group = "*", .plural = "*"};
  KEELSON_CO_TRY(const bool may_watch_all, co_await may_list_and_watch(client, everything));
  std::set<std::string> seen;
  std::set<Resource> found;
  for (const ApiResource& entry : served.entries) {
    if (!entry.supports("list") || !entry.supports("watch")) continue;
    if (!seen.insert(entry.resource.qualified_name()).second) continue;
    if (!may_watch_all && !known.contains(entry.resource)) {
      KEELSON_CO_TRY(const bool is_allowed, co_await may_list_and_watch(client, entry.resource));
      if (!is_allowed) continue;
    }
    found.insert(entry.resource);
  }
  co_return found;
}

// A restarting server's discovery may lack resources that it still has, so a resource is kept until
// its own watch finds it gone.
void add_loaded(std::set<Resource>& resources, const ClusterCache& cache) {
  const std::shared_ptr<const CachedResources> cached = cache.handle().resources.latest();
  for (const auto& handle : cached->handles) {
    if (handle->snapshots.latest()->state == StoreSnapshot::State::ready) {
      resources.insert(handle->layout->resource());
    }
  }
}

std::size_t count_definitions(const ClusterCache& cache) {
  const std::shared_ptr<const CachedResources> cached = cache.handle().resources.latest();
  for (const auto& handle : cached->handles) {
    if (handle->layout->resource() == resources::custom_resource_definitions()) {
      return handle->snapshots.latest()->contents.size();
    }
  }
  return 0;
}

}  // namespace

Task<> cache_all_resources(std::string member, Client client, ClusterCache* cache,
                           Published<DiscoveredResources> discovered) {
  Backoff backoff({.first = 500ms, .longest = 10s, .jitter = 0.1});
  DiscoveredResources current;
  Duration pause = kRediscoverAfter;
  while (true) {
    const std::size_t definitions = count_definitions(*cache);
    Result<std::set<Resource>> found = co_await find_watchable(client, current.resources);
    if (!found) {
      if (std::exchange(current.failure, found.error().message()) != found.error().message()) {
        log::warning("cannot discover a member's resources",
                     {{"cluster", member}, {"cause", current.failure}});
        discovered.publish(current);
      }
      co_await sleep_for(backoff.next());
      continue;
    }
    backoff.reset();
    add_loaded(*found, *cache);
    current = {.is_known = true, .resources = *std::move(found)};
    std::vector<std::string> names;
    names.reserve(current.resources.size());
    for (const Resource& resource : current.resources) {
      names.push_back(fmt::format("{}.{}.{}", resource.plural, resource.version, resource.group));
    }
    // The cache is told first, so that no reader finds the resources known and the cache ready
    // without them.
    cache->set_resources(names);
    discovered.publish(current);

    const Instant due = now() + pause;
    while (now() < due && count_definitions(*cache) == definitions) co_await sleep_for(1s);
    pause = count_definitions(*cache) == definitions ? kRediscoverAfter : kDiscoveryLag;
  }
}

}  // namespace keelson::proxy::fleet

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "keelson/async/scope.h"

#include "apps/proxy/store/barrier.h"
#include "apps/proxy/store/failover.h"

namespace keelson::proxy {

// What any loop needs to read one cached resource. Immutable: any thread.
struct ResourceHandle {
  std::shared_ptr<const Layout> layout;
  Published<StoreSnapshot> snapshots;
  Mailbox<BarrierRequest>::Sender barrier_requests;
  Mailbox<StoreListener>::Sender listeners;
};

// The resources that are cached of one cluster. Immutable: any thread.
struct CachedResources {
  // Every resource has been looked up, and those that exist have been listed.
  bool is_ready() const;

  std::vector<std::shared_ptr<const ResourceHandle>> handles;
  // The resources about which the cluster has said nothing yet.
  std::size_t unresolved = 0;
};

// What any loop needs to reach one cluster. It may outlive its cache, and then lists no resources.
// A plain value.
struct ClusterHandle {
  ClusterConfig config;
  Published<CachedResources> resources;
  // When it is set, these are used in place of the config's URL.
  std::optional<ApiServers> servers;
};

// Caches some of one cluster's resources until it is dropped. One loop.
class ClusterCache {
 public:
  using OneLoop = void;

  // `client` and `config` must be for the same cluster, and `client` must use `servers`. `kept` is
  // as for a Layout.
  ClusterCache(ClusterConfig config, Client client, Encoding kept = Encoding::json,
               std::optional<ApiServers> servers = {});
  ~ClusterCache();

  const ClusterHandle& handle() const { return handle_; }
  // Takes names as kubectl does. Resources that are cached already are not disturbed, and one that
  // the cluster does not serve is looked for again every few seconds. A resource of an
  // aggregated server is not cached, since that server may show each user other objects.
  void set_resources(const std::vector<std::string>& names);

 private:
  struct Wanted {
    bool is_resolved = false;
    std::shared_ptr<const ResourceHandle> handle;
    Scope task;
  };

  Task<> cache(std::string name, Wanted* wanted);
  Task<std::shared_ptr<const Layout>> until_cacheable(std::string name, Wanted* wanted);
  Task<Result<std::shared_ptr<const Layout>>> look_up(std::string name) const;
  Task<> run_store(std::shared_ptr<const Layout> layout, Wanted* wanted);
  Task<> until_aggregated(Resource resource) const;
  void publish() const;

  ClusterHandle handle_;
  Client client_;
  Encoding kept_;
  std::map<std::string, Wanted> wanted_;
};

}  // namespace keelson::proxy

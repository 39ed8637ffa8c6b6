#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "keelson/async/scope.h"

#include "apps/proxy/store/barrier.h"

namespace keelson::proxy {

// The way to one cached resource from any loop. Immutable: any thread.
struct ResourceHandle {
  std::shared_ptr<const Layout> layout;
  Published<StoreSnapshot> snapshots;
  Mailbox<BarrierRequest>::Sender barrier_requests;
  Mailbox<StoreListener>::Sender listeners;
};

// Immutable: any thread.
struct CachedResources {
  // Every resource has been looked up, and those that exist have been listed.
  bool is_ready() const;

  std::vector<std::shared_ptr<const ResourceHandle>> handles;
  // The resources about which the cluster has said nothing yet.
  std::size_t unresolved = 0;
};

// The way to one cluster from any loop. It may outlive its cache, and then has no feeds. A plain
// value.
struct ClusterHandle {
  ClusterConfig config;
  Published<CachedResources> resources;
};

// Caches some of one cluster's resources until it is dropped. One loop.
class ClusterCache {
 public:
  using OneLoop = void;

  // `client` is of the cluster of `config`.
  ClusterCache(ClusterConfig config, Client client);
  ~ClusterCache();

  const ClusterHandle& handle() const { return handle_; }
  // By names that kubectl takes. Those that it caches already go on undisturbed, and one that the
  // cluster does not serve is looked for again every few seconds.
  void set_resources(const std::vector<std::string>& names);

 private:
  struct Wanted {
    bool is_resolved = false;
    std::shared_ptr<const ResourceHandle> handle;
    Scope task;
  };

  Task<> cache(std::string name, Wanted* wanted);
  Task<Result<std::shared_ptr<const Layout>>> look_up(std::string name) const;
  void publish() const;

  ClusterHandle handle_;
  Client client_;
  std::map<std::string, Wanted> wanted_;
};

}  // namespace keelson::proxy

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "apps/proxy/serve/cacher.h"
#include "apps/proxy/serve/forwarder.h"

namespace keelson::proxy {

// One cluster, as one serving loop sees it. Keep it alive while one of its tasks runs; replies may
// outlive it. It authorizes nothing. One loop.
class Upstream {
 public:
  using OneLoop = void;

  static Result<std::shared_ptr<Upstream>> make(ClusterHandle cluster);
  Upstream(ClusterHandle cluster, Client client, std::unique_ptr<Forwarder> forwarder);
  ~Upstream();

  // This client has the proxy's own credentials.
  const Client& client() const { return client_; }
  bool is_ready() const { return cluster_.resources.latest()->is_ready(); }
  // nullptr unless that resource is cached.
  std::shared_ptr<Cacher> cacher_for(const Attributes& asked);
  Forwarder& forwarder() { return *forwarder_; }

  // Answers from the cache where it can, and otherwise from the API server. Unless this cluster
  // authenticated the call, `impersonated` must be given, and a forwarded request runs as that
  // user.
  Task<http::Response> answer(const Call* call, std::optional<UserInfo> impersonated = {});
  // Ends the watches, at shutdown.
  void close();

 private:
  // What try_cache() has found out about a request that it leaves to the API server.
  struct Forwarding {
    bool is_past_history = false;
    // Set for a list of a cached resource.
    std::shared_ptr<Cacher> listed;
    std::size_t cost = 0;
  };

  Task<std::optional<http::Response>> try_cache(const Call* call, Forwarding* forwarding);

  ClusterHandle cluster_;
  Client client_;
  std::unique_ptr<Forwarder> forwarder_;
  std::shared_ptr<const CachedResources> resources_;
  std::vector<std::shared_ptr<Cacher>> cachers_;
  std::shared_ptr<SerializationCache> serializations_ = std::make_shared<SerializationCache>();
  // The cost of the lists that are with the API server now because that was cheaper.
  std::size_t forwarded_cost_ = 0;
  // Each forwarded watch from before the cache's history holds a copy, so use_count() counts them.
  std::shared_ptr<const bool> old_watches_ = std::make_shared<const bool>();
  bool is_closed_ = false;
  metrics::Counter cached_;
  metrics::Counter forwarded_;
};

}  // namespace keelson::proxy

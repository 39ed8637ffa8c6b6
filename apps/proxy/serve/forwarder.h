#pragma once

#include <memory>

#include "keelson/async/signal.h"
#include "keelson/server/chain.h"

#include "apps/proxy/store/failover.h"

namespace keelson::proxy {

// Forwards requests to one cluster, always with the caller's rights and never with the proxy's. One
// loop.
class Forwarder {
 public:
  using OneLoop = void;

  static Result<std::unique_ptr<Forwarder>> make(const ClusterConfig& config,
                                                 const std::optional<ApiServers>& servers = {});

  // Forwards to the cluster that authenticated the call. A bearer token is passed on as it came,
  // and an anonymous call stays anonymous; both use connections that have no credentials. A client
  // certificate cannot be passed on, so its user is impersonated.
  Task<http::Response> forward(const Call* call);
  // Forwards to any cluster, impersonating `user`. None of the caller's credentials are passed on.
  Task<http::Response> forward_as(const Call* call, UserInfo user);
  // Cuts off forwarded watches, which would hold up a shutdown.
  void end_watches();

 private:
  struct Closing;
  class WatchBody;

  Forwarder(std::shared_ptr<http::Transport> bare, std::shared_ptr<http::Transport> own);
  http::Response pass_back(const Call& call, Result<http::Response> response);

  std::shared_ptr<http::Transport> bare_;
  // This transport has the proxy's credentials, so it carries only requests that impersonate.
  std::shared_ptr<http::Transport> own_;
  Instant quiet_until_;
  std::shared_ptr<Closing> closing_;
};

// Fails unless callers' requests can safely be sent to this URL.
Result<> check_server_url(std::string_view text);

// The call's request with no credentials, no claims of identity and no hop-by-hop headers.
http::Request stripped_request(const Call& call);

}  // namespace keelson::proxy

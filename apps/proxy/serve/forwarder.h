#pragma once

#include <memory>

#include "keelson/async/signal.h"
#include "keelson/http/client.h"
#include "keelson/server/chain.h"

namespace keelson::proxy {

// Passes requests to one cluster, and never as the proxy itself. One loop.
class Forwarder {
 public:
  using OneLoop = void;

  static Result<std::unique_ptr<Forwarder>> make(const ClusterConfig& config);

  // To the cluster that authenticated the call. A token goes along as it came, and an anonymous
  // call with nothing, over connections that have no credentials. A certificate cannot go along,
  // so its user is impersonated.
  Task<http::Response> forward(const Call* call);
  // To any cluster, impersonating `user`. None of the caller's credentials go along.
  Task<http::Response> forward_as(const Call* call, UserInfo user);
  // Cuts off forwarded watches, which would hold up a stop.
  void end_watches();

 private:
  struct Closing;
  class WatchBody;

  Forwarder(std::unique_ptr<http::Client> bare, std::shared_ptr<http::Transport> own,
            const ClusterConfig& config);
  void reread_authorities();
  http::Response pass_back(const Call& call, Result<http::Response> response);

  std::unique_ptr<http::Client> bare_;
  // It has the proxy's credentials, so it carries only impersonations.
  std::shared_ptr<http::Transport> own_;
  http::ClientTls bare_tls_;
  std::string authorities_file_;
  Instant authorities_read_ = now();
  Instant quiet_until_;
  std::shared_ptr<Closing> closing_;
};

// The call's request with no credentials, no claims of identity and no hop-by-hop headers.
http::Request stripped_request(const Call& call);

}  // namespace keelson::proxy

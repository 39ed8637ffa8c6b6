#pragma once

#include <deque>
#include <memory>
#include <variant>

#include "keelson/async/serving_thread.h"
#include "keelson/http/server.h"
#include "keelson/server/chain.h"

#include "apps/proxy/authorization/authorizer.h"
#include "apps/proxy/fleet/members/options.h"
#include "apps/proxy/flow_control/configuration.h"
#include "apps/proxy/store/cluster_cache.h"

namespace keelson::proxy {

// What every serving loop is given. A plain value.
struct ServerOptions {
  http::Listener listener;
  http::ServerOptions server;
  ChainOptions chain;
  audit::Sink audit;
  // The cluster that is served at the root paths, and that authenticates the callers.
  ClusterHandle home;
  fleet::FleetOptions fleet;
  Published<fleet::MemberList> members;
  authorization::Authorizer authorizer;
  Published<flow_control::Configuration> flow_control{flow_control::Configuration()};
};

// The serving loops, each on its own thread until this is dropped. One loop.
class Server {
 public:
  using OneLoop = void;

  // Ends once every loop serves.
  static Task<Result<std::unique_ptr<Server>>> start(ServerOptions options, std::size_t loops);

  // New connections get the new certificate.
  void replace_tls(const http::ServerTls& tls) const;
  // Makes /readyz fail, while requests are still served.
  void turn_unready() const;
  // Ends the watches and stops accepting connections. It ends when the requests in flight have.
  Task<> drain();

 private:
  struct TurnUnready {};
  using Command = std::variant<http::ServerTls, TurnUnready>;
  class Worker;

  Server() = default;
  void post(const Command& command) const;

  std::deque<ServingThread<Command>> threads_;
};

}  // namespace keelson::proxy

#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "keelson/async/threads.h"
#include "keelson/http/server.h"
#include "keelson/server/chain.h"

#include "apps/proxy/fleet/members/options.h"
#include "apps/proxy/store/cluster_cache.h"

namespace keelson::proxy {

// What every serving loop is given. A plain value.
struct ServerOptions {
  http::Listener listener;
  http::ServerOptions server;
  ChainOptions chain;
  audit::Sink audit;
  // The cluster at the root paths, which also knows the callers.
  ClusterHandle home;
  fleet::FleetOptions fleet;
  Published<fleet::MemberList> members;
};

// The serving loops, each on its own thread until this is dropped. One loop.
class Server {
 public:
  using OneLoop = void;

  // Ends once every loop serves.
  static Task<Result<std::unique_ptr<Server>>> start(ServerOptions options, std::size_t loops);

  // For new connections.
  void replace_tls(const http::ServerTls& tls) const;
  // Makes /readyz fail, and serves on.
  void turn_unready() const;
  // Ends the watches, accepts no more, and ends when the requests in hand have.
  Task<> drain();

 private:
  struct TurnUnready {};
  struct Drain {};
  using Order = std::variant<http::ServerTls, TurnUnready, Drain>;
  using Orders = Mailbox<Order>::Sender;
  // A loop reports when it has started, and again when it has drained.
  using Reports = Mailbox<Result<Orders>>;
  class Worker;

  explicit Server(std::size_t loops) : reports_(loops) {}
  static Task<> serve(ServerOptions options, Reports::Sender reports);
  void order(const Order& order) const;

  Reports reports_;
  std::vector<Orders> orders_;
  std::vector<std::unique_ptr<LoopThread>> threads_;
};

}  // namespace keelson::proxy

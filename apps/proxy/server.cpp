#include "apps/proxy/server.h"

#include "keelson/base/log.h"

#include "apps/proxy/fleet/router.h"
#include "apps/proxy/serve/upstream.h"

namespace keelson::proxy {
namespace {

http::Response health_reply(bool is_well, std::string_view otherwise) {
  return {.status = is_well ? 200 : 500,
          .headers = {{"content-type", "text/plain; charset=utf-8"},
                      {"x-content-type-options", "nosniff"}},
          .body = std::string(is_well ? "ok" : otherwise)};
}

Task<http::Response> ready_reply(http::Response reply) { co_return reply; }

}  // namespace

// All that one serving loop owns.
class Server::Worker {
 public:
  Result<> open(const ServerOptions& options) {
    KEELSON_TRY(home_, Upstream::make(options.home));
    members_ = std::make_shared<fleet::MemberClients>(options.members, options.fleet,
                                                      options.chain.access);
    const Chain::PrefixLength prefix = options.fleet.is_on() ? fleet::prefix_length : nullptr;
    KEELSON_TRY(Chain chain, Chain::make(
                                 home_->client(), options.chain, options.audit,
                                 [this](Call* call) { return route(call); }, prefix));
    KEELSON_TRY(server_, http::Server::start(options.listener, options.server, std::move(chain)));
    return {};
  }

  // Ends once it has drained.
  Task<> obey(Mailbox<Order>* orders) {
    while (true) {
      const Order order = co_await orders->receive();
      if (const auto* tls = std::get_if<http::ServerTls>(&order)) {
        if (const Result<> replaced = server_->replace_tls(*tls); !replaced) {
          log::warning("keeping the last certificate", {{"cause", replaced.error().message()}});
        }
        continue;
      }
      is_stopping_ = true;
      if (std::holds_alternative<Drain>(order)) break;
    }
    home_->close();
    members_->close();
    co_await server_->drain();
  }

 private:
  Task<http::Response> route(Call* call) {
    if (!call->prefix.empty()) return fleet::route(members_, home_, call);
    const std::string& path = call->attributes.target.path;
    if (path == "/livez" || path == "/healthz") return ready_reply(health_reply(true, {}));
    if (path == "/readyz") {
      return ready_reply(health_reply(!is_stopping_ && home_->is_ready() && members_->is_ready(),
                                      is_stopping_ ? "stopping\n" : "the caches are loading\n"));
    }
    return home_->answer(call);
  }

  bool is_stopping_ = false;
  std::shared_ptr<Upstream> home_;
  std::shared_ptr<fleet::MemberClients> members_;
  std::unique_ptr<http::Server> server_;
};

Task<> Server::serve(ServerOptions options, Reports::Sender reports) {
  constexpr std::size_t kMaxOrders = 64;
  Mailbox<Order> orders(kMaxOrders);
  Worker worker;
  if (const Result<> opened = worker.open(options); !opened) {
    reports.send(opened.error());
    co_return;
  }
  // The socket closes, and so refuses callers, once the last server lets go of it.
  options.listener = {};
  reports.send(orders.sender());
  co_await worker.obey(&orders);
  reports.send(orders.sender());
}

Task<Result<std::unique_ptr<Server>>> Server::start(ServerOptions options, std::size_t loops) {
  std::unique_ptr<Server> server(new Server(loops));
  for (std::size_t loop = 0; loop < loops; ++loop) {
    server->threads_.push_back(
        std::make_unique<LoopThread>(&Server::serve, options, server->reports_.sender()));
    KEELSON_CO_TRY(Orders orders, co_await server->reports_.receive());
    server->orders_.push_back(std::move(orders));
  }
  options.listener = {};
  co_return std::move(server);
}

void Server::order(const Order& order) const {
  for (const Orders& orders : orders_) orders.send(order);
}

void Server::replace_tls(const http::ServerTls& tls) const { order(tls); }

void Server::turn_unready() const { order(TurnUnready()); }

Task<> Server::drain() {
  order(Drain());
  for (std::size_t left = orders_.size(); left > 0; --left)
    std::ignore = co_await reports_.receive();
}

}  // namespace keelson::proxy

#include "apps/proxy/server.h"

#include <array>

#include "keelson/base/log.h"
#include "keelson/server/health.h"

#include "apps/proxy/fleet/router.h"
#include "apps/proxy/flow_control/filter.h"
#include "apps/proxy/serve/upstream.h"

namespace keelson::proxy {
namespace {

Task<http::Response> ready_reply(http::Response reply) { co_return reply; }

}  // namespace

// All that one serving loop owns.
class Server::Worker {
 public:
  Task<Result<>> start(ServerOptions options, std::size_t loops) {
    authorizer_ = options.authorizer;
    flow_control_ = options.flow_control;
    KEELSON_CO_TRY(home_, Upstream::make(options.home));
    members_ = std::make_shared<fleet::MemberClients>(options.members, options.fleet,
                                                      options.chain.access);
    const Chain::PrefixLength prefix = options.fleet.is_on() ? fleet::prefix_length : nullptr;
    KEELSON_CO_TRY(Chain chain,
                   Chain::make(home_->client(), options.chain, options.audit,
                               [this](Call* call) { return route(call); }, prefix,
                               {authorizer_, flow_control::make_filter(flow_control_, loops)}));
    KEELSON_CO_TRY(server_,
                   http::Server::start(options.listener, options.server, std::move(chain)));
    co_return Result<>();
  }

  Task<Result<>> handle(Command command) {
    if (const auto* tls = std::get_if<http::ServerTls>(&command)) {
      if (const Result<> replaced = server_->replace_tls(*tls); !replaced) {
        log::warning("keeping the last certificate", {{"cause", replaced.error().message()}});
      }
    } else {
      is_stopping_ = true;
    }
    co_return Result<>();
  }

  Task<> drain() {
    is_stopping_ = true;
    home_->close();
    members_->close();
    co_await server_->drain();
  }

 private:
  Task<http::Response> route(Call* call) {
    if (fleet::takes(*members_, *call)) return fleet::route(members_, home_, call);
    if (!call->attributes.is_resource) {
      const auto checks = std::to_array<ReadinessCheck>({
          {"caches", home_->is_ready(), "the caches are loading"},
          {"members", members_->is_ready(), "the members' caches are loading"},
          {"authorization", authorizer_.is_ready(), "the roles and Pods are loading"},
          {"flow-control", flow_control_.latest()->is_known, "the FlowSchemas are loading"},
          {"shutdown", !is_stopping_, "stopping"},
      });
      if (auto reply = health_reply(call->attributes.target, checks))
        return ready_reply(*std::move(reply));
    }
    return home_->answer(call);
  }

  bool is_stopping_ = false;
  authorization::Authorizer authorizer_;
  Published<flow_control::Configuration> flow_control_;
  std::shared_ptr<Upstream> home_;
  std::shared_ptr<fleet::MemberClients> members_;
  std::unique_ptr<http::Server> server_;
};

Task<Result<std::unique_ptr<Server>>> Server::start(ServerOptions options, std::size_t loops) {
  std::unique_ptr<Server> server(new Server());
  for (std::size_t loop = 0; loop < loops; ++loop) {
    KEELSON_CO_CHECK(co_await server->threads_.emplace_back().start<Worker>(options, loops));
  }
  // The socket closes, and so refuses callers, only once every copy of the listener is gone.
  options.listener = {};
  co_return std::move(server);
}

void Server::post(const Command& command) const {
  for (const auto& thread : threads_) thread.post(command);
}

void Server::replace_tls(const http::ServerTls& tls) const { post(tls); }

void Server::turn_unready() const { post(TurnUnready()); }

Task<> Server::drain() {
  const auto drain_one = [](const ServingThread<Command>* thread) -> Task<> {
    if (const Result<> drained = co_await thread->drain(); !drained) {
      log::warning("cannot drain a serving thread", {{"cause", drained.error().message()}});
    }
  };
  Scope draining;
  for (const auto& thread : threads_) draining.spawn(drain_one(&thread));
  co_await draining.join();
}

}  // namespace keelson::proxy

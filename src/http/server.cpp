#include "keelson/http/server.h"

#include <sys/resource.h>

#include "keelson/async/loop.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"

#include "src/http/address.h"
#include "src/http/service.h"
#include "src/http/socket.h"

namespace keelson::http {
namespace {

// A loop accepts only a few connections at a time, so that a burst is spread over all the loops
// that share the listener.
constexpr int kAcceptsInTurn = 8;

void allow_many_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Task<Result<>> give_up_handshake(Service* service) {
  co_await with_deadline(now() + service->options.header_timeout, service->until_too_late());
  co_return fail("it took too long");
}

}  // namespace

struct Listener::State {
  Descriptor socket;
};

Result<Listener> Listener::bind(std::string_view address) {
  Result<HostAndPort> parts = split_address(address);
  if (!parts) return parts.error().within("the address " + quote(address));
  const std::optional<std::uint16_t> port = parts->port;
  if (!port) return fail("the address {} needs a port, as in \":8080\"", quote(address));
  KEELSON_TRY(Descriptor socket, listen_socket(parts->host, *port));
  allow_many_descriptors();
  Listener listener;
  listener.state_ = std::make_shared<const State>(State{std::move(socket)});
  return listener;
}

std::uint16_t Listener::port() const { return state_ ? local_port(state_->socket) : 0; }

struct Server::State {
  Task<> accept(Listener listener);
  void turn_away(std::string_view why);
  Task<> serve(Accepted accepted);
  Task<Result<>> handshake(Channel* channel);

  OwnerThread owner;
  Service service;
  Instant quiet_until = Instant::min();
  Scope connections;
  Scope acceptor;
};

Task<> Server::State::accept(Listener listener) {
  const Descriptor& socket = listener.state_->socket;
  Pollable events(socket.number());
  while (true) {
    co_await events.readable();
    for (int count = 0; count < kAcceptsInTurn; ++count) {
      Result<std::optional<Accepted>> outcome = accept_socket(socket);
      if (!outcome) {
        turn_away(outcome.error().message());
        co_await sleep_for(100ms);
        break;
      }
      std::optional<Accepted>& accepted = *outcome;
      if (!accepted) break;
      if (connections.size() < service.options.max_connections) {
        connections.spawn(serve(*std::move(accepted)));
      } else {
        turn_away(fmt::format("{} are open already", connections.size()));
      }
    }
  }
}

void Server::State::turn_away(std::string_view why) {
  if (now() < quiet_until) return;
  quiet_until = now() + 10s;
  log::warning("turning connections away", {{"error", why}});
}

Task<Result<>> Server::State::handshake(Channel* channel) {
  KEELSON_CO_TRY(TlsSession session, service.tls.accept());
  co_return co_await race(channel->secure(std::move(session)), give_up_handshake(&service));
}

Task<> Server::State::serve(Accepted accepted) {
  Channel channel(std::move(accepted.socket), service.options.write_timeout);
  if (service.options.tls) {
    if (const Result<> shaken = co_await handshake(&channel); !shaken) {
      log::debug("a TLS handshake failed",
                 {{"peer", accepted.address}, {"error", shaken.error().message()}});
      co_return;
    }
  }
  const bool http2 = channel.tls() != nullptr && chose_http2(*channel.tls());
  co_await (http2 ? serve_http2 : serve_http1)(&service, &channel, std::move(accepted.address));
}

Result<std::unique_ptr<Server>> Server::start(Listener listener, ServerOptions options,
                                              Handler handler) {
  if (!listener.state_) return fail("the server's listener is not bound");
  if (!handler) return fail("the server has no handler");
  auto state = std::make_unique<State>();
  if (options.tls) {
    KEELSON_TRY(state->service.tls, TlsContext::for_server(*options.tls));
  }
  state->service.options = std::move(options);
  state->service.handler = std::move(handler);
  state->acceptor.spawn(state->accept(std::move(listener)));
  return std::unique_ptr<Server>(new Server(std::move(state)));
}

Server::Server(std::unique_ptr<State> state) : state_(std::move(state)) {}
Server::~Server() = default;

Result<> Server::replace_tls(ServerTls tls) {
  state_->owner.check();
  std::optional<ServerTls>& current = state_->service.options.tls;
  if (current == tls) return {};
  KEELSON_TRY(state_->service.tls, TlsContext::for_server(tls));
  ++state_->service.tls_version;
  current = std::move(tls);
  return {};
}

Task<> Server::drain() {
  state_->owner.check();
  state_->acceptor.cancel();
  state_->service.draining = true;
  state_->service.drain_begun.notify();
  co_await state_->connections.join();
}

}  // namespace keelson::http

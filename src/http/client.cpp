#include "keelson/http/client.h"

#include <algorithm>

#include "keelson/async/loop.h"

#include "src/http/dialer.h"
#include "src/http/http1_client.h"
#include "src/http/http2_session.h"

namespace keelson::http {
namespace {

// How often to send a request that the server refused without reading it, as it does when it is
// closing a connection. The last try is in HTTP/1.1, where no other request can make it do that.
constexpr int kMostTries = 4;

Task<Result<Response>> await_response(Http2Session::Stream stream) {
  // The body's source resets the stream when it is dropped. It is made before the first wait, so
  // that cancelling this task cancels the stream.
  auto source = source_of(stream);
  while (!stream->has_head) {
    if (stream->failure) co_return *stream->failure;
    co_await stream->changed.wait();
  }
  const auto length = stream->ended ? stream->unread.size() : stream->head.length;
  co_return Response{.status = stream->head.status,
                     .headers = std::move(stream->head.headers),
                     .body = Body(std::move(source), length)};
}

bool only_reads(const Request& request) {
  return request.method == "GET" || request.method == "HEAD";
}

}  // namespace

struct Client::State {
  // A dial that everyone waits for, since one HTTP/2 connection will serve them all.
  struct SharedDial {
    void end(std::optional<Error> outcome) {
      failure = std::move(outcome);
      done = true;
      ended.notify();
    }

    bool done = false;
    std::optional<Error> failure;
    Signal ended;
  };

  // Where a request can go: one of the two is set.
  struct Route {
    Http2Session* http2 = nullptr;
    Http1Pool::Lease http1;
    bool reused = false;
  };

  static Task<Result<Response>> send(std::shared_ptr<State> self, Request request);
  Task<Result<Route>> find_route(bool upgrading, bool wants_http1);
  Task<Result<Route>> dial_http1();
  Task<> dial_shared();
  Task<> keep_alive(Http2Session* session) const;
  void end_dial(std::optional<Error> outcome) {
    std::exchange(dialing, {})->end(std::move(outcome));
  }
  void close_all(const Error& reason);

  OwnerThread owner;
  std::unique_ptr<Dialer> dialer;
  bool dropped = false;
  // Counts the times that all connections were closed, so that a dial can tell that it began before
  // that.
  std::uint64_t era = 0;
  // Until then, the server is taken to speak only HTTP/1.1.
  Instant http1_until = Instant::min();
  std::shared_ptr<SharedDial> dialing;
  std::shared_ptr<Http1Pool> http1 = std::make_shared<Http1Pool>();
  // Each belongs to a task of `connections`.
  std::vector<Http2Session*> http2;
  Scope connections;
};

Task<Result<Response>> Client::State::send(std::shared_ptr<State> self, Request request) {
  self->owner.check();
  KEELSON_CO_CHECK(check_request(request));
  self->dialer->address(request);
  const auto shared = std::make_shared<const Request>(std::move(request));
  const std::string& authority = self->dialer->authority();
  for (int tries = 1;; ++tries) {
    // HTTP/2 has no Connection header, so a caller who gives one asks for HTTP/1.1.
    const bool wants_http1 = tries == kMostTries || shared->headers.contains("connection");
    KEELSON_CO_TRY(Route route,
                   co_await self->find_route(shared->headers.contains("upgrade"), wants_http1));
    Result<Response> response =
        co_await (route.http2 != nullptr
                      ? await_response(route.http2->request(shared, authority))
                      : self->http1->exchange(std::move(route.http1), shared.get(), authority));
    if (response) co_return response;
    const std::string_view reason = response.error().reason();
    const bool unsent = reason == "Unsent";
    // A server may close an idle HTTP/1.1 connection just as a request is sent on it. A read is
    // safe to repeat then.
    const bool crossed = reason == "Unanswered" && route.reused && only_reads(*shared);
    if (tries == kMostTries || !(unsent || crossed)) {
      co_return Error(fmt::format("no response from {}: {}", authority, response.error().message()),
                      unsent ? "Unsent" : "");
    }
  }
}

Task<Result<Client::State::Route>> Client::State::find_route(bool upgrading, bool wants_http1) {
  while (!dropped) {
    if (upgrading) co_return co_await dial_http1();
    const auto roomy = std::ranges::find_if(http2, &Http2Session::has_room);
    if (roomy != http2.end() && !wants_http1) co_return Route{.http2 = *roomy};
    if (wants_http1 || !dialer->is_secure() || now() < http1_until) {
      if (Http1Pool::Lease idle = http1->take_idle()) {
        co_return Route{.http1 = std::move(idle), .reused = true};
      }
      co_return co_await dial_http1();
    }
    if (!dialing) {
      dialing = std::make_shared<SharedDial>();
      connections.spawn(dial_shared());
    }
    const std::shared_ptr<SharedDial> dial = dialing;
    while (!dial->done) co_await dial->ended.wait();
    if (dial->failure) co_return *dial->failure;
  }
  co_return Error("the client was closed", "Unsent");
}

Task<Result<Client::State::Route>> Client::State::dial_http1() {
  while (!dropped) {
    const std::uint64_t began_in = era;
    KEELSON_CO_TRY(std::unique_ptr<Channel> channel, co_await dialer->dial(Offer::http1));
    if (began_in == era) co_return Route{.http1 = http1->adopt(std::move(channel))};
  }
  co_return Error("the client was closed", "Unsent");
}

// After an HTTP/2 handshake, this task goes on to own the connection.
Task<> Client::State::dial_shared() {
  auto channel = co_await dialer->dial(Offer::both_versions);
  if (!channel) co_return end_dial(channel.error());
  if (!chose_http2(*(*channel)->tls())) {
    http1_until = now() + 10min;
    http1->put_back(http1->adopt(*std::move(channel)));
    co_return end_dial({});
  }
  // The server's settings say how many streams it takes.
  Http2Session session(channel->get(), {});
  const Instant deadline = now() + dialer->options().handshake_timeout;
  while (!session.has_settings() && !session.failure()) {
    if (!co_await session.changed().wait_until(deadline)) session.fail(Error("timed out"));
  }
  if (!session.has_room()) {
    const Error cause = session.failure().value_or(Error("it takes no requests"));
    co_return end_dial(
        Error(fmt::format("HTTP/2 handshake with {}: {}", dialer->authority(), cause.message()),
              "Unsent"));
  }
  http2.push_back(&session);
  end_dial({});
  co_await keep_alive(&session);
  std::erase(http2, &session);
}

Task<> Client::State::keep_alive(Http2Session* session) const {
  const ClientOptions& options = dialer->options();
  while (!session->failure()) {
    const Instant heard = session->last_heard();
    co_await session->changed().wait_until(heard + options.ping_after);
    if (session->failure() || session->last_heard() != heard) continue;
    session->ping();
    co_await session->changed().wait_until(now() + options.ping_timeout);
    if (session->last_heard() == heard) {
      session->fail(fail("the connection is dead: no answer to a ping within {}",
                         format_duration(options.ping_timeout)));
    }
  }
}

void Client::State::close_all(const Error& reason) {
  ++era;
  for (Http2Session* session : std::exchange(http2, {})) session->fail(reason);
  connections.cancel();
  if (dialing) end_dial({});
  http1->close_all(reason);
}

Result<std::unique_ptr<Client>> Client::make(ClientOptions options) {
  auto state = std::make_shared<State>();
  KEELSON_TRY(state->dialer, Dialer::make(std::move(options)));
  return std::unique_ptr<Client>(new Client(std::move(state)));
}

Client::Client(std::shared_ptr<State> state) : state_(std::move(state)) {}

Client::~Client() {
  state_->dropped = true;
  state_->close_all(Error("the client was closed"));
}

Task<Result<Response>> Client::send(Request request) {
  return State::send(state_, std::move(request));
}

Result<> Client::replace_tls(ClientTls tls) {
  state_->owner.check();
  KEELSON_TRY(const bool changed, state_->dialer->replace_tls(std::move(tls)));
  if (changed) state_->close_all(Error("the connection was closed for new certificates"));
  return {};
}

}  // namespace keelson::http

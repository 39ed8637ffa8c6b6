#include "keelson/base/text.h"

#include "src/http/http1_reader.h"
#include "src/http/service.h"

namespace keelson::http {
namespace {

// The most that is buffered of a request's body, or of the pipelined requests that follow it.
constexpr std::size_t kMostReadAhead = 64U << 10U;

class Http1Conversation {
 public:
  Http1Conversation(Service* service, Channel* channel, std::string address)
      : service_(service), channel_(channel), peer_(service, channel, std::move(address)) {}

  Task<> run();

 private:
  enum class Next : std::uint8_t { request, tunnel, close };

  Task<> close_when_drained();
  Task<bool> await_request();
  Task<Next> serve_request();
  Task<Next> receive(std::shared_ptr<IncomingBody> body);
  Task<Next> answer(Head head, std::shared_ptr<IncomingBody> body);
  Task<Next> send(Outgoing outgoing, bool may_keep);
  Task<Result<>> send_body(Outgoing* outgoing, bool chunked);
  Task<> relay_inward();
  Task<> relay_outward();

  Service* service_;
  Channel* channel_;
  ConnectedPeer peer_;
  Http1Reader reader_{channel_};
  std::unique_ptr<Tunnel> tunnel_;
  bool first_request_ = true;
  bool idle_ = false;
};

std::string response_head(const Head& head, bool chunked, std::string_view connection) {
  std::string text = fmt::format("HTTP/1.1 {} {}\r\n", head.status, reason_phrase(head.status));
  append_fields(text, head.headers);
  for (const std::string_view protocol : head.headers.all("upgrade")) {
    append_field(text, "upgrade", protocol);
  }
  if (head.length) append_field(text, "content-length", std::to_string(*head.length));
  if (chunked) append_field(text, "transfer-encoding", "chunked");
  if (!connection.empty()) append_field(text, "connection", connection);
  text += "\r\n";
  return text;
}

Task<> Http1Conversation::run() {
  Scope scope;
  scope.spawn(close_when_drained());
  Next next = Next::request;
  while (next == Next::request) {
    if (!co_await await_request()) co_return;
    next = co_await serve_request();
  }
  if (next == Next::tunnel) co_await race(relay_inward(), relay_outward());
  tunnel_.reset();
  co_await channel_->finish();
}

// Closes an idle connection when the server drains. A busy one closes after its response.
Task<> Http1Conversation::close_when_drained() {
  co_await service_->until_draining();
  if (first_request_) co_await service_->until_too_late();
  if (idle_) channel_->abort(Error("the server is stopping"));
}

Task<bool> Http1Conversation::await_request() {
  const ServerOptions& options = service_->options;
  if (reader_.input().empty()) {
    idle_ = true;
    const Duration timeout = first_request_ ? options.header_timeout : options.idle_timeout;
    if (!co_await reader_.read_ahead(now() + timeout)) co_return false;
  }
  idle_ = first_request_ = false;
  co_return true;
}

Task<Http1Conversation::Next> Http1Conversation::serve_request() {
  const ServerOptions& options = service_->options;
  Result<Head> head = co_await reader_.read_head(
      Http1Parser::Expect::request, options.max_header_bytes, now() + options.header_timeout);
  if (head && head->headers.all("host").size() != 1 && !reader_.parser().is_version_1_0()) {
    head = Error("the request must have one Host header", "Malformed");
  }
  if (!head) {
    const std::string_view reason = head.error().reason();
    const int status = reason == "TooLarge" ? 431 : 400;
    co_return co_await send(
        Outgoing(refusal(reason == "Timeout" ? 408 : status, head.error().message()), {}), false);
  }
  auto body = std::make_shared<IncomingBody>();
  body->ended = reader_.parser().done();
  if (!body->ended && !reader_.parser().is_version_1_0() &&
      equal_ignoring_case(head->headers.get("expect"), "100-continue")) {
    channel_->write("HTTP/1.1 100 Continue\r\n\r\n");
  }
  co_return co_await race(receive(body), answer(*std::move(head), body));
}

// Passes the body on, and then watches the connection. It ends only if the caller goes away.
Task<Http1Conversation::Next> Http1Conversation::receive(std::shared_ptr<IncomingBody> body) {
  while (!body->ended && !body->failure) {
    while (body->unread.size() >= kMostReadAhead) co_await body->changed.wait();
    std::string piece;
    if (const Result<> outcome = co_await reader_.read_body(&piece); !outcome) {
      body->fail(outcome.error());
    } else {
      body->unread += piece;
      body->ended = reader_.parser().done();
      body->changed.notify();
    }
  }
  while (reader_.input().size() < kMostReadAhead) {
    if (!co_await reader_.read_ahead()) co_return Next::close;
  }
  co_await sleep_until(Instant::max());
  co_return Next::close;
}

Task<Http1Conversation::Next> Http1Conversation::answer(Head head,
                                                        std::shared_ptr<IncomingBody> body) {
  // A handler may hand its body to something that outlasts this connection.
  const auto end_body = [](IncomingBody* incoming) {
    if (!incoming->ended) incoming->fail(Error("the connection was closed"));
  };
  const std::unique_ptr<IncomingBody, decltype(end_body)> guard(body.get());
  const bool head_only = head.method == "HEAD";
  const bool upgrade = head.headers.contains("upgrade");
  Response response = co_await service_->handle(std::move(head), body, peer_.current());
  // What is left of an unread body must never be taken for the next request.
  const Http1Parser& parser = reader_.parser();
  const bool may_keep = body->ended && parser.keeps_alive() && !parser.is_version_1_0();
  co_return co_await send(
      Outgoing(std::move(response), {.head_only = head_only, .upgrade = upgrade && body->ended}),
      may_keep);
}

Task<Http1Conversation::Next> Http1Conversation::send(Outgoing outgoing, bool may_keep) {
  tunnel_ = outgoing.take_tunnel();
  if (tunnel_) {
    channel_->write(response_head(outgoing.head(), false, "Upgrade"));
    co_return Next::tunnel;
  }
  const bool chunked =
      outgoing.has_body() && !outgoing.head().length && !reader_.parser().is_version_1_0();
  may_keep = may_keep && !service_->draining;
  channel_->write(response_head(outgoing.head(), chunked, may_keep ? "" : "close"));
  const bool whole = (co_await send_body(&outgoing, chunked)).has_value();
  const bool sent = (co_await channel_->flushed()).has_value();
  co_return whole&& sent&& may_keep && !service_->draining ? Next::request : Next::close;
}

Task<Result<>> Http1Conversation::send_body(Outgoing* outgoing, bool chunked) {
  while (true) {
    KEELSON_CO_TRY(const std::string_view piece, co_await outgoing->next());
    const std::string size = chunked ? fmt::format("{:x}\r\n", piece.size()) : "";
    // A short chunk means that its source has no more for now, as with one event of a watch, so it
    // is sent at once.
    if (chunked && piece.size() < kRecordBytes) {
      if (!channel_->write_now({size, piece, "\r\n"})) {
        KEELSON_CO_CHECK(co_await channel_->flushed());
      }
    } else {
      channel_->write(size);
      KEELSON_CO_CHECK(co_await channel_->write_paced(piece));
      if (chunked) channel_->write("\r\n");
    }
    if (piece.empty()) co_return {};
  }
}

Task<> Http1Conversation::relay_inward() {
  std::string& bytes = reader_.input();
  do {
    if (!bytes.empty() && !co_await tunnel_->write(bytes)) co_return;
    bytes.clear();
  } while (co_await reader_.read_ahead());
}

Task<> Http1Conversation::relay_outward() {
  while (true) {
    const Result<std::string_view> bytes = co_await tunnel_->read();
    if (!bytes || bytes->empty() || !co_await channel_->write_paced(*bytes)) co_return;
  }
}

}  // namespace

Task<> serve_http1(Service* service, Channel* channel, std::string address) {
  Http1Conversation conversation(service, channel, std::move(address));
  co_await conversation.run();
}

}  // namespace keelson::http

#include <unordered_map>

#include "src/http/http2_session.h"
#include "src/http/service.h"

namespace keelson::http {
namespace {

class Http2Conversation {
 public:
  Http2Conversation(Service* service, Channel* channel, std::string address)
      : service_(service),
        peer_(service, channel, std::move(address)),
        session_(channel, {.server = true,
                           .max_streams = service->options.max_streams,
                           .max_head_bytes = service->options.max_header_bytes}) {}

  Task<> run();

 private:
  void handle_events();
  Instant deadline() const;
  Task<> go_away_when_drained();
  Task<> answer(Http2Session::Stream stream);
  Task<Response> handle(const Http2Session::Stream& stream);
  Task<bool> until_sent(Http2Stream* stream) const;

  Service* service_;
  ConnectedPeer peer_;
  Http2Session session_;
  Instant idle_since_ = now();
  // The task of each open stream.
  std::unordered_map<std::int32_t, Scope> calls_;
};

Task<> Http2Conversation::run() {
  Scope scope;
  scope.spawn(go_away_when_drained());
  while (!session_.failure()) {
    const bool woken = co_await session_.changed().wait_until(deadline());
    handle_events();
    if (!woken && now() >= deadline()) co_return session_.go_away();
  }
}

void Http2Conversation::handle_events() {
  const Http2Session::ServerEvents events = session_.take_events();
  for (const std::int32_t id : events.closed) {
    if (calls_.erase(id) > 0 && calls_.empty()) idle_since_ = now();
  }
  for (const Http2Session::Stream& stream : events.requests) {
    // A stream that was reset as soon as it was opened never reaches the handler.
    if (stream->session != nullptr) calls_[stream->id].spawn(answer(stream));
  }
}

Instant Http2Conversation::deadline() const {
  const ServerOptions& options = service_->options;
  if (!session_.has_settings()) return idle_since_ + options.header_timeout;
  if (const auto began = session_.head_began()) return *began + options.header_timeout;
  return calls_.empty() ? idle_since_ + options.idle_timeout : Instant::max();
}

Task<> Http2Conversation::go_away_when_drained() {
  co_await service_->until_draining();
  if (!session_.has_settings()) co_await service_->until_too_late();
  session_.go_away();
}

Task<Response> Http2Conversation::handle(const Http2Session::Stream& stream) {
  const std::size_t limit = service_->options.max_header_bytes;
  if (stream->head_bytes <= limit)
    return service_->handle(std::move(stream->head), stream, peer_.current());
  return refuse(431, fmt::format("the header is larger than {} bytes", limit));
}

Task<> Http2Conversation::answer(Http2Session::Stream stream) {
  using Ending = Http2Stream::Ending;
  const Outgoing::Asked asked{.head_only = stream->head.method == "HEAD"};
  Outgoing outgoing(co_await handle(stream), asked);
  if (stream->session == nullptr) co_return;
  session_.respond(*stream, outgoing.head());
  // A client can show a renewed certificate only on a new connection.
  if (outgoing.head().status == 401 && peer_.has_only_refused_certificate()) session_.go_away();
  while (!stream->sent_all) {
    const Result<std::string_view> piece = co_await outgoing.next();
    if (!piece || stream->session == nullptr) co_return stream->reset(Ending::failed);
    session_.send(*stream, *piece, piece->empty());
    if (stream->has_unsent() && !co_await until_sent(stream.get())) {
      co_return stream->reset(Ending::cancelled);
    }
  }
  // If the stream is still open, the caller is still sending a body that nobody will read.
  stream->reset(Ending::answered);
}

Task<bool> Http2Conversation::until_sent(Http2Stream* stream) const {
  while (stream->has_unsent()) {
    const std::size_t before = stream->unsent.size();
    const bool woken = co_await stream->sent.wait_until(now() + service_->options.write_timeout);
    if (!woken && stream->has_unsent() && stream->unsent.size() == before) co_return false;
  }
  co_return true;
}

}  // namespace

Task<> serve_http2(Service* service, Channel* channel, std::string address) {
  {
    Http2Conversation conversation(service, channel, std::move(address));
    co_await conversation.run();
  }
  co_await channel->finish();
}

}  // namespace keelson::http

#include "apps/proxy/serve/reply_cache.h"

namespace keelson::proxy {

struct ReplyCache::Reply {
  enum class State : std::uint8_t { partial, whole, too_large };

  std::shared_ptr<const bool> count;
  http::Headers headers;
  std::string bytes;
  State state = State::partial;
};

class ReplyCache::Recorder final : public http::Body::Source {
 public:
  Recorder(http::Body body, std::shared_ptr<Reply> reply)
      : body_(std::move(body)), reply_(std::move(reply)) {}

  Task<Result<std::string_view>> read() override {
    Result<std::string_view> piece = co_await body_.read();
    if (!piece || !reply_) {
      reply_.reset();
    } else if (piece->empty()) {
      std::exchange(reply_, nullptr)->state = Reply::State::whole;
    } else if (reply_->bytes.size() + piece->size() > kMaxReplyBytes) {
      std::string().swap(reply_->bytes);
      std::exchange(reply_, nullptr)->state = Reply::State::too_large;
    } else {
      reply_->bytes += *piece;
    }
    co_return piece;
  }

 private:
  http::Body body_;
  std::shared_ptr<Reply> reply_;
};

class ReplyCache::Player final : public http::Body::Source {
 public:
  explicit Player(std::shared_ptr<const Reply> reply)
      : reply_(std::move(reply)), rest_(reply_->bytes) {}

  Task<Result<std::string_view>> read() override {
    constexpr std::size_t kLongestPiece = 32U << 10U;
    const std::string_view piece = rest_.substr(0, kLongestPiece);
    rest_.remove_prefix(piece.size());
    co_return piece;
  }

 private:
  std::shared_ptr<const Reply> reply_;
  std::string_view rest_;
};

std::optional<http::Response> ReplyCache::find(const std::string& request) const {
  const auto found = replies_.find(request);
  if (found == replies_.end() || found->second->state != Reply::State::whole) return std::nullopt;
  const std::shared_ptr<Reply>& reply = found->second;
  return http::Response{.headers = reply->headers,
                        .body = http::Body(std::make_unique<Player>(reply), reply->bytes.size())};
}

http::Response ReplyCache::record(std::string request, http::Response reply) {
  if (!reply.headers.contains("content-encoding")) return reply;
  // Their readers left before the end.
  std::erase_if(replies_, [](const auto& each) {
    return each.second->state == Reply::State::partial && each.second.use_count() == 1;
  });
  if (count_.use_count() > kMaxReplies || replies_.contains(request)) return reply;
  auto recorded = std::make_shared<Reply>(Reply{.count = count_, .headers = reply.headers});
  replies_.emplace(std::move(request), recorded);
  reply.body = http::Body(std::make_unique<Recorder>(std::move(reply.body), std::move(recorded)));
  return reply;
}

}  // namespace keelson::proxy

#include "src/server/chain/outflow.h"

#include "keelson/async/signal.h"

namespace keelson::server {
namespace {

class FollowedBody final : public http::Body::Source {
 public:
  FollowedBody(http::Body body, Headcount::Place place, std::unique_ptr<Trail> trail,
               Instant deadline)
      : body_(std::move(body)),
        place_(std::move(place)),
        trail_(std::move(trail)),
        deadline_(deadline) {}

  Task<Result<std::string_view>> read() override {
    // To fail a whole reply would close a connection that may carry its caller's next request.
    if (deadline_ != Instant::max() && bytes_read_ != body_.length() && now() > deadline_) {
      co_return Error("the reply was not taken within the request's timeout", "Timeout");
    }
    KEELSON_CO_TRY(const std::string_view bytes, co_await body_.read());
    bytes_read_ += bytes.size();
    if (trail_) trail_->read_response_bytes(bytes);
    if (!bytes.empty() && bytes_read_ != body_.length()) co_return bytes;
    // Before the last bytes go, so that a caller who has its reply is in the log, and one who
    // leaves a refusal unread keeps nobody out.
    if (trail_) co_await trail_->finish();
    place_.reset();
    co_return bytes;
  }

 private:
  http::Body body_;
  Headcount::Place place_;
  std::unique_ptr<Trail> trail_;
  Instant deadline_;
  std::size_t bytes_read_ = 0;
};

class FollowedTunnel final : public http::Tunnel {
 public:
  FollowedTunnel(std::unique_ptr<http::Tunnel> tunnel, std::unique_ptr<Trail> trail)
      : tunnel_(std::move(tunnel)), trail_(std::move(trail)) {}

  Task<Result<std::string_view>> read() override { return tunnel_->read(); }
  Task<Result<>> write(std::string_view bytes) override { return tunnel_->write(bytes); }

 private:
  std::unique_ptr<http::Tunnel> tunnel_;
  std::unique_ptr<Trail> trail_;
};

}  // namespace

void follow_to_the_end(http::Response& response, Headcount::Place place,
                       std::unique_ptr<Trail> trail, Instant deadline) {
  if (response.tunnel) {
    response.tunnel =
        std::make_unique<FollowedTunnel>(std::move(response.tunnel), std::move(trail));
    return;
  }
  const std::optional<std::size_t> length = response.body.length();
  response.body =
      http::Body(std::make_unique<FollowedBody>(std::move(response.body), std::move(place),
                                                std::move(trail), deadline),
                 length);
}

}  // namespace keelson::server

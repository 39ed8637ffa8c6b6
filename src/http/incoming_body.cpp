#include "src/http/incoming_body.h"

#include "src/http/channel.h"

namespace keelson::http {
namespace {

class IncomingBodySource final : public Body::Source {
 public:
  IncomingBodySource(std::shared_ptr<IncomingBody> incoming, std::optional<Duration> idle_timeout)
      : incoming_(std::move(incoming)), idle_timeout_(idle_timeout) {}
  ~IncomingBodySource() override { incoming_->on_dropped(); }

  Task<Result<std::string_view>> read() override {
    while (incoming_->unread.empty()) {
      release(lent_);
      if (incoming_->ended) co_return std::string_view();
      if (incoming_->failure) co_return cut_short(*incoming_->failure);
      if (!co_await incoming_->changed.wait_until(idle_timeout_ ? now() + *idle_timeout_
                                                                : Instant::max())) {
        co_return Error("the rest of the body did not arrive in time", "Timeout");
      }
    }
    lent_.swap(incoming_->unread);
    release(incoming_->unread);
    incoming_->on_taken(lent_.size());
    co_return std::string_view(lent_);
  }

 private:
  std::shared_ptr<IncomingBody> incoming_;
  std::optional<Duration> idle_timeout_;
  std::string lent_;
};

}  // namespace

void IncomingBody::fail(const Error& reason) {
  if (!ended && !failure) failure = reason;
  changed.notify();
}

std::unique_ptr<Body::Source> source_of(std::shared_ptr<IncomingBody> incoming,
                                        std::optional<Duration> idle_timeout) {
  return std::make_unique<IncomingBodySource>(std::move(incoming), idle_timeout);
}

Error cut_short(const Error& cause) { return fail("the body was cut short: {}", cause.message()); }

}  // namespace keelson::http

#include "src/http/inflow.h"

#include "src/http/channel.h"

namespace keelson::http {
namespace {

class InflowSource final : public Body::Source {
 public:
  InflowSource(std::shared_ptr<Inflow> inflow, std::optional<Duration> idle_timeout)
      : inflow_(std::move(inflow)), idle_timeout_(idle_timeout) {}
  ~InflowSource() override { inflow_->on_dropped(); }

  Task<Result<std::string_view>> read() override {
    while (inflow_->unread.empty()) {
      release(lent_);
      if (inflow_->ended) co_return std::string_view();
      if (inflow_->failure) co_return cut_short(*inflow_->failure);
      if (!co_await inflow_->changed.wait_until(idle_timeout_ ? now() + *idle_timeout_
                                                              : Instant::max())) {
        co_return Error("the rest of the body did not arrive in time", "Timeout");
      }
    }
    lent_.swap(inflow_->unread);
    release(inflow_->unread);
    inflow_->on_taken(lent_.size());
    co_return std::string_view(lent_);
  }

 private:
  std::shared_ptr<Inflow> inflow_;
  std::optional<Duration> idle_timeout_;
  std::string lent_;
};

}  // namespace

void Inflow::fail(const Error& reason) {
  if (!ended && !failure) failure = reason;
  changed.notify();
}

std::unique_ptr<Body::Source> source_of(std::shared_ptr<Inflow> inflow,
                                        std::optional<Duration> idle_timeout) {
  return std::make_unique<InflowSource>(std::move(inflow), idle_timeout);
}

Error cut_short(const Error& cause) { return fail("the body was cut short: {}", cause.message()); }

}  // namespace keelson::http

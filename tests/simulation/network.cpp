#include "tests/simulation/network.h"

namespace keelson::simulation {

namespace {

Error connection_reset() { return Error("the connection was reset"); }

}  // namespace

Faults Faults::choose(Dice& dice) {
  const auto rate = [&] { return dice.one_of<std::size_t>({0, 0, 3, 20}); };
  return {.refusal = rate(),
          .lost_reply = rate(),
          .late_write = rate(),
          .stall = rate(),
          .cut = rate(),
          .compaction = dice.one_of<std::size_t>({0, 30, 90})};
}

class Network::Stream final : public http::Body::Source {
 public:
  Stream(Network* network, http::Body body) : network_(network), body_(std::move(body)) {}

  Task<Result<std::string_view>> read() override {
    if (is_cut_) co_return connection_reset();
    KEELSON_CO_TRY(const std::string_view piece, co_await body_.read());
    if (piece.empty()) co_return piece;
    Dice& dice = *network_->dice_;
    co_await network_->went_down_.wait_until(
        now() + (dice.percent(network_->faults_.stall) ? network_->delay() : network_->latency()));
    if (network_->outages_ != outages_) co_return connection_reset();
    is_cut_ = dice.percent(network_->faults_.cut);
    co_return is_cut_ ? piece.substr(0, 1 + dice.below(piece.size())) : piece;
  }

 private:
  Network* network_;
  std::size_t outages_ = network_->outages_;
  http::Body body_;
  bool is_cut_ = false;
};

struct Network::Parcel {
  std::optional<Result<http::Response>> reply;
  Signal answered;
};

Duration Network::latency() { return dice_->up_to(20ms); }

// Now and then past the client's timeout, and the time for which a key waits for its cache.
Duration Network::delay() { return dice_->percent(10) ? 90s : dice_->up_to(10s); }

void Network::go_down() {
  is_down_ = true;
  ++outages_;
  went_down_.notify();
}

Task<Result<http::Response>> Network::send(http::Request request) {
  if (is_down_) {
    co_await sleep_for(latency());
    co_return Error("the connection was refused", "Unsent");
  }
  if (dice_->percent(faults_.refusal)) {
    co_await sleep_for(latency());
    if (dice_->percent(50)) co_return Error("the connection was refused", "Unsent");
    co_return http::Response{.status = dice_->one_of({429, 503}),
                             .headers = {{"retry-after", "1"}}};
  }
  const bool is_read = request.method == "GET";
  Result<http::Response> reply =
      co_await (is_read ? read(std::move(request)) : write(std::move(request)));
  co_await sleep_for(latency());
  if (!dice_->percent(faults_.lost_reply)) co_return std::move(reply);
  if (dice_->percent(50)) co_return connection_reset();
  co_return http::Response{.status = 504};
}

Task<Result<http::Response>> Network::read(http::Request request) {
  co_await sleep_for(latency());
  if (is_down_) co_return connection_reset();
  if (dice_->percent(faults_.compaction)) store_->compact();
  KEELSON_CO_TRY(http::Response response, co_await server_->send(request));
  listener_(request, response.status);
  response.body = http::Body(std::make_unique<Stream>(this, std::move(response.body)));
  co_return std::move(response);
}

// A write that has been sent goes on, whatever becomes of its sender.
Task<Result<http::Response>> Network::write(http::Request request) {
  const auto parcel = std::make_shared<Parcel>();
  writes_.spawn(deliver(std::move(request), parcel));
  while (!parcel->reply) co_await parcel->answered.wait();
  co_return *std::move(parcel->reply);
}

Task<> Network::deliver(http::Request request, std::shared_ptr<Parcel> parcel) {
  const std::size_t outages = outages_;
  co_await went_down_.wait_until(now() +
                                 (dice_->percent(faults_.late_write) ? delay() : latency()));
  Result<http::Response> reply = connection_reset();
  if (outages_ == outages) reply = co_await server_->send(request);
  listener_(request, reply ? reply->status : 0);
  if (parcel.use_count() == 1) has_outlived_a_sender_ = true;
  parcel->reply.emplace(std::move(reply));
  parcel->answered.notify();
}

}  // namespace keelson::simulation

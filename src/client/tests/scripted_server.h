#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "keelson/async/signal.h"
#include "keelson/base/text.h"
#include "keelson/http/message.h"
#include "keelson/http/url.h"
#include "keelson/value/json.h"

namespace keelson::scripted {

// `timeout` is a clean end after the request's timeoutSeconds.
enum class Ending : std::uint8_t { clean, reset, silence, timeout };

struct Reply {
  int status = 200;
  std::string body = "{}";
  Ending ending = Ending::clean;
  http::Headers headers;
  // In place of an answer.
  std::optional<Error> error;
  Duration delay{};
  // Added to the timeout.
  Duration overtime{};
  std::size_t piece_size = 7;
};

inline Reply ok(std::string body, Ending ending = Ending::clean) {
  return {.body = std::move(body), .ending = ending};
}

inline std::string status(int code, std::string_view reason, std::string_view message = "refused",
                          std::string_view causes = "") {
  return fmt::format(
      R"({{"kind":"Status","code":{},"reason":"{}","message":{},"details":{{"causes":[{}]}}}})",
      code, reason, to_json(message), causes);
}

inline Reply refused(int code, std::string_view reason, http::Headers headers = {}) {
  return {.status = code, .body = status(code, reason), .headers = std::move(headers)};
}

inline Reply lost(std::string_view reason = "") { return {.error = Error("no route", reason)}; }

inline Task<> pass_time(Duration duration) { co_await sleep_for(duration); }

struct Received {
  http::Request request;
  Instant time;

  std::string parameter(std::string_view name) const {
    return std::string(http::Target::parse(request.target)->parameter(name));
  }
};

// Answers each request with the next reply, a few bytes at a time, and never once there is none.
class Server final : public http::Transport {
 public:
  Task<Result<http::Response>> send(http::Request request) override {
    received.push_back({std::move(request), now()});
    if (replies.empty()) co_await sleep_until(Instant::max());
    const Reply reply = std::move(replies.front());
    replies.pop_front();
    const Duration timeout =
        reply.ending == Ending::timeout
            ? 1s * parse_integer(received.back().parameter("timeoutSeconds")).value_or(0)
            : 0s;
    co_await sleep_for(reply.delay);
    if (reply.error) co_return *reply.error;
    co_return http::Response{
        .status = reply.status,
        .headers = reply.headers,
        .body = http::Body(std::make_unique<Pieces>(reply, now() + timeout + reply.overtime))};
  }

  std::deque<Reply> replies;
  std::vector<Received> received;

 private:
  class Pieces final : public http::Body::Source {
   public:
    Pieces(Reply reply, Instant end) : reply_(std::move(reply)), end_(end) {}

    Task<Result<std::string_view>> read() override {
      // A fresh allocation, so that a sanitizer sees any use of the piece before.
      piece_ = std::make_unique<std::string>(reply_.body.substr(offset_, reply_.piece_size));
      offset_ += piece_->size();
      if (piece_->empty() && reply_.ending == Ending::reset) co_return Error("connection reset");
      if (piece_->empty() && reply_.ending == Ending::silence) co_await sleep_until(Instant::max());
      if (piece_->empty() && reply_.ending == Ending::timeout) co_await sleep_until(end_);
      co_return std::string_view(*piece_);
    }

   private:
    Reply reply_;
    Instant end_;
    std::size_t offset_ = 0;
    std::unique_ptr<std::string> piece_;
  };
};

}  // namespace keelson::scripted

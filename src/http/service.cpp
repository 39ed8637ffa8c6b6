#include "src/http/service.h"

#include <array>
#include <ctime>

#include "keelson/base/log.h"
#include "keelson/base/text.h"

namespace keelson::http {
namespace {

// Written out, because strftime() would follow the locale.
std::string date_now() {
  constexpr std::string_view kDays = "SunMonTueWedThuFriSat";
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const auto word = [](std::string_view words, int index) {
    return words.substr(3 * static_cast<std::size_t>(index), 3);
  };
  const std::time_t seconds = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  return fmt::format("{}, {:02} {} {} {:02}:{:02}:{:02} GMT", word(kDays, parts.tm_wday),
                     parts.tm_mday, word(kMonths, parts.tm_mon), parts.tm_year + 1900,
                     parts.tm_hour, parts.tm_min, parts.tm_sec);
}

Result<> check_response(const Response& response, Outgoing::Asked asked) {
  if (response.status == 101) {
    if (!asked.upgrade || !response.tunnel) {
      return fail("status 101 needs a tunnel, and an HTTP/1.1 request for an upgrade");
    }
  } else if (response.status < 200 || response.status > 999) {
    return fail("{} is not a final status", response.status);
  }
  return check_headers(response.headers);
}

// A forwarded answer to HEAD has no body, so its length is only in its header.
std::optional<std::size_t> length_for_head(const Response& response) {
  if (response.body.length().value_or(0) > 0) return response.body.length();
  const std::int64_t declared = parse_integer(response.headers.get("content-length")).value_or(-1);
  if (declared < 0) return std::nullopt;
  return static_cast<std::size_t>(declared);
}

}  // namespace

Task<Response> Service::handle(Head head, std::shared_ptr<IncomingBody> body,
                               std::shared_ptr<const Peer> peer) const {
  if (!is_valid_target(head.target) || head.method == "CONNECT") {
    return refuse(400, "the request must name a path");
  }
  const auto length = body->ended ? body->unread.size() : head.length;
  return handler({.method = std::move(head.method),
                  .target = std::move(head.target),
                  .headers = std::move(head.headers),
                  .body = length == 0
                              ? Body()
                              : Body(source_of(std::move(body), options.idle_timeout), length),
                  .peer = std::move(peer)});
}

Task<> Service::until_draining() {
  while (!draining) co_await drain_begun.wait();
}

Task<> Service::until_too_late() {
  co_await until_draining();
  co_await sleep_for(1s);
}

ConnectedPeer::ConnectedPeer(const Service* service, const Channel* channel, std::string address)
    : service_(service),
      channel_(channel),
      peer_(std::make_shared<const Peer>(Peer{.address = std::move(address)})) {}

const std::shared_ptr<const Peer>& ConnectedPeer::current() {
  if (channel_->tls() == nullptr ||
      (tls_version_ == service_->tls_version && std::chrono::system_clock::now() < valid_until_)) {
    return peer_;
  }
  Peer verified{.address = peer_->address};
  valid_until_ = service_->tls.verify_client(*channel_->tls(), verified);
  tls_version_ = service_->tls_version;
  peer_ = std::make_shared<const Peer>(std::move(verified));
  return peer_;
}

Response refusal(int status, std::string_view why) {
  return {.status = status,
          .headers = {{"content-type", "text/plain; charset=utf-8"}},
          .body = fmt::format("{}\n", why)};
}

Task<Response> refuse(int status, std::string why) { co_return refusal(status, why); }

Outgoing::Outgoing(Response response, Asked asked) {
  if (const Result<> valid = check_response(response, asked); !valid) {
    log::error("cannot send a response", {{"error", valid.error().message()}});
    response = refusal(500, "the server made an invalid response");
  }
  const int status = response.status;
  if (status != 101 && status != 204 && status != 304) {
    has_body_ = !asked.head_only;
    head_.length = has_body_ ? response.body.length() : length_for_head(response);
  }
  if (has_body_) body_ = std::move(response.body);
  if (status == 101) tunnel_ = std::move(response.tunnel);
  head_.status = status;
  head_.headers = std::move(response.headers);
  if (!head_.headers.contains("date")) head_.headers.add("date", date_now());
}

Task<Result<std::string_view>> Outgoing::next() {
  // Each piece counts as this many extra bytes, so that a body of tiny pieces also yields to other
  // tasks.
  constexpr std::size_t kCostOfPiece = 256;
  if (spent_this_turn_ >= kTurnBytes) {
    spent_this_turn_ = 0;
    co_await yield();
  }
  if (rest_.empty() && has_body_) {
    KEELSON_CO_TRY(rest_, co_await body_.read());
    total_ += rest_.size();
    const std::size_t declared = head_.length.value_or(total_);
    if (total_ > declared || (rest_.empty() && total_ < declared)) {
      log::error("a response's body does not have its declared length");
      co_return fail("the body does not have its declared length");
    }
  }
  const std::string_view piece = rest_.substr(0, kTurnBytes);
  rest_.remove_prefix(piece.size());
  spent_this_turn_ += piece.size() + kCostOfPiece;
  co_return piece;
}

}  // namespace keelson::http

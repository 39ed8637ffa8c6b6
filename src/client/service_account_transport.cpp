#include "src/client/service_account_transport.h"

#include <algorithm>

#include "keelson/base/log.h"
#include "keelson/base/text.h"

#include "src/client/signed_transport.h"

namespace keelson::detail {
namespace {

constexpr std::int64_t kTokenSeconds = 3600;
// A server that refuses every token is asked for a new one at most this often.
constexpr Duration kLeastRenewalPause = 1s;

// Creates the account when it is missing.
Task<Result<Object>> request_token(Client parent, Key key) {
  const Resource& resource = resources::service_accounts();
  const Object account = Object::make(resource, key.ns(), key.name());
  const Object request(account.value()
                           .with("apiVersion", "authentication.k8s.io/v1")
                           .with("kind", "TokenRequest")
                           .with({"spec", "expirationSeconds"}, kTokenSeconds));
  const WriteOptions token{.subresource = "token"};
  Result<Object> answer = co_await parent.create(resource, request, token);
  if (answer || answer.error().code() != 404) co_return std::move(answer);
  const Result<Object> created = co_await parent.create(resource, account);
  if (!created && created.error().code() != 409) co_return created.error();
  co_return co_await parent.create(resource, request, token);
}

}  // namespace

ServiceAccountTransport::ServiceAccountTransport(Client parent,
                                                 std::shared_ptr<http::Transport> parent_transport,
                                                 Key account)
    : parent_(std::move(parent)),
      parent_transport_(std::move(parent_transport)),
      account_(std::move(account)) {}

Task<Result<http::Response>> ServiceAccountTransport::send(http::Request request) {
  const Result<std::shared_ptr<http::Transport>> transport = connection();
  if (!transport) co_return unsent(transport.error());
  if (request.headers.contains("authorization")) {
    co_return co_await (*transport)->send(std::move(request));
  }

  // The renewal is not this request's own, so that cancelling one request does not fail the others.
  if (now() >= renew_at_ && renewal_.size() == 0) renewal_.spawn(renew());
  if (now() >= expires_) co_await renewal_.join();
  if (now() >= expires_) {
    co_return unsent(outcome_ ? Error("the server refused its token") : outcome_.error());
  }

  const std::string token = token_;
  request.headers.set("authorization", "Bearer " + token);
  Result<http::Response> response = co_await (*transport)->send(std::move(request));
  if (response && response->status == 401 && token == token_) {
    expires_ = Instant::min();
    if (outcome_) renew_at_ = Instant::min();
  }
  co_return std::move(response);
}

// The API server prefers a client certificate to a token, so on the parent's own connection a
// request could have the parent's rights.
Result<std::shared_ptr<http::Transport>> ServiceAccountTransport::connection() const {
  Result<std::shared_ptr<http::Transport>> transport = parent_transport_;
  if (auto* parent = dynamic_cast<ServiceAccountTransport*>(parent_transport_.get())) {
    transport = parent->connection();
  } else if (auto* own = dynamic_cast<SignedTransport*>(parent_transport_.get())) {
    transport = own->anonymous();
  }
  return transport;
}

Task<> ServiceAccountTransport::renew() {
  if (now() < attempted_ + kLeastRenewalPause)
    co_await sleep_until(attempted_ + kLeastRenewalPause);
  outcome_ = co_await fetch_token();
  attempted_ = now();
  if (outcome_) {
    backoff_.reset();
    co_return;
  }
  renew_at_ = now() + backoff_.next();
  // While the old token lasts no request fails, so nothing else would tell of this.
  if (now() < expires_) {
    log::warning("cannot renew the token of a ServiceAccount",
                 {{"account", account_.text()}, {"cause", outcome_.error().message()}});
  }
}

Task<Result<>> ServiceAccountTransport::fetch_token() {
  const Instant asked = now();
  KEELSON_CO_TRY(const Object answer, co_await request_token(parent_, account_));
  KEELSON_CO_TRY(std::string token,
                 checked_token(answer.value().at({"status", "token"}).as_string()));
  if (token.empty()) co_return Error("the server's answer holds no token");
  // The server may shorten the lifetime. Unlike the time of expiry, that needs no common clock.
  const Duration lifetime = std::chrono::seconds(std::clamp<std::int64_t>(
      answer.value().at({"spec", "expirationSeconds"}).as_integer(kTokenSeconds), 1,
      kTokenSeconds));
  token_ = std::move(token);
  expires_ = asked + lifetime * 19 / 20;
  renew_at_ = asked + lifetime * 4 / 5;
  co_return Result<>();
}

Error ServiceAccountTransport::unsent(const Error& cause) const {
  return Error(fmt::format("cannot act as the ServiceAccount {}: {}", quote(account_.text()),
                           cause.message()),
               "Unsent");
}

}  // namespace keelson::detail

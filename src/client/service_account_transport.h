#pragma once

#include <memory>
#include <string>

#include "keelson/async/scope.h"
#include "keelson/base/backoff.h"
#include "keelson/client/client.h"

namespace keelson::detail {

// Signs each request with a ServiceAccount's token, and keeps that token fresh. Without a token it
// sends nothing. One loop.
class ServiceAccountTransport final : public http::Transport {
 public:
  // `parent` asks for the tokens. `parent_transport` is the one under it.
  ServiceAccountTransport(Client parent, std::shared_ptr<http::Transport> parent_transport,
                          Key account);

  Task<Result<http::Response>> send(http::Request request) override;

 private:
  Result<std::shared_ptr<http::Transport>> connection() const;
  Task<> renew();
  Task<Result<>> fetch_token();
  Error unsent(const Error& cause) const;

  Client parent_;
  std::shared_ptr<http::Transport> parent_transport_;
  Key account_;

  std::string token_;
  Instant expires_ = Instant::min();
  Instant renew_at_ = Instant::min();
  // When the last attempt to get a token ended, and how.
  Instant attempted_ = Instant::min();
  Result<> outcome_;
  Backoff backoff_{{.first = 1s, .longest = 4s, .jitter = 0.2}};
  Scope renewal_;
};

}  // namespace keelson::detail

#pragma once

#include <map>
#include <string>

#include "keelson/base/metrics.h"
#include "keelson/client/client.h"

namespace keelson::detail {

// The token bucket of ClientOptions::qps and `burst`. One loop.
class RateLimiter {
 public:
  explicit RateLimiter(const ClientOptions& options);

  // Takes a token, and gives how long the request must wait for it.
  Duration reserve(const std::string& method);

 private:
  Duration interval_{};
  Duration burst_{};
  // When the bucket will be full again.
  Instant full_at_;
  std::string metrics_host_;
  std::map<std::string, metrics::Histogram> waits_;
};

}  // namespace keelson::detail

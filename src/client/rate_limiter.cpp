#include "src/client/rate_limiter.h"

#include <algorithm>
#include <cmath>

#include "keelson/async/loop.h"

namespace keelson::detail {

RateLimiter::RateLimiter(const ClientOptions& options) : metrics_host_(options.metrics_host) {
  // The bounds keep the products below from overflowing.
  if (options.qps > 0) interval_ = Duration(std::llround(1e9 / std::max(options.qps, 0.001)));
  burst_ = interval_ * std::clamp<std::size_t>(options.burst, 1, 1'000'000);
}

Duration RateLimiter::reserve(const std::string& method) {
  if (interval_ == 0s) return 0s;
  full_at_ = std::max(full_at_, now()) + interval_;
  const Duration wait = std::max<Duration>(full_at_ - now() - burst_, 0s);
  if (metrics_host_.empty()) return wait;
  waits_
      .try_emplace(method, "rest_client_rate_limiter_duration_seconds",
                   "Time that requests waited for the client's own limit.",
                   metrics::Labels{{"host", metrics_host_}, {"verb", method}})
      .first->second.observe(to_seconds(wait));
  return wait;
}

}  // namespace keelson::detail

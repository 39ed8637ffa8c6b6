#include "src/client/readiness.h"

#include "keelson/async/scope.h"

namespace keelson::detail {
namespace {

constexpr Duration kBetweenProbes = 1s;
constexpr Duration kProbeTimeout = 3s;
// A server that is unready for longer than this is not merely starting or stopping.
constexpr Duration kLongestStart = 30s;

}  // namespace

Task<bool> ReadinessProbe::wait(Sender* sender) {
  const std::uint64_t passes = passes_;
  const std::uint64_t failures = failures_;
  const Semaphore::Permit turn = co_await prober_.acquire();
  for (int probes = 0; passes_ == passes; ++probes) {
    co_await sleep_until(std::max(next_probe_, now()));
    next_probe_ = now() + kBetweenProbes;
    // The caller's own request takes the place of a probe.
    if (probes >= 2 && is_time_to_let_one_try()) break;
    const bool passed = co_await probe(sender);
    ++(passed ? passes_ : failures_);
  }
  co_return failures_ != failures;
}

Task<bool> ReadinessProbe::probe(Sender* sender) {
  http::Request request{.target = "/readyz", .headers = {{"user-agent", sender->options().name}}};
  const Result<http::Response> reply = co_await with_timeout(
      kProbeTimeout, sender->send_once(std::move(request), Sender::Answer::whole));
  // A refusal such as 403 or 404 shows a server that answers, which is all that can be learnt.
  const bool passed = reply && reply->status < 500;
  if (passed || (!reply && reply.error().reason() == "Unsent")) {
    unready_since_.reset();
  } else if (!unready_since_) {
    unready_since_ = now();
  }
  co_return passed;
}

// One failing check keeps /readyz failing, while the server may serve most requests all the same.
bool ReadinessProbe::is_time_to_let_one_try() const {
  return unready_since_ && now() - *unready_since_ >= kLongestStart;
}

}  // namespace keelson::detail

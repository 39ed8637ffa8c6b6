#pragma once

#include <cstdint>
#include <optional>

#include "keelson/async/signal.h"

#include "src/client/sender.h"

namespace keelson::detail {

// Asks one server's /readyz at most once a second, on behalf of all who wait for it. One loop.
class ReadinessProbe {
 public:
  // As Client::wait_for_server(). The sender must outlive the task.
  Task<bool> wait(Sender* sender);

 private:
  Task<bool> probe(Sender* sender);
  bool is_time_to_let_one_try() const;

  // The waiter that holds this probes, and the others read its result from the counts.
  Semaphore prober_{1};
  std::uint64_t passes_ = 0;
  std::uint64_t failures_ = 0;
  Instant next_probe_ = Instant::min();
  // Since when the server has taken connections without being ready.
  std::optional<Instant> unready_since_;
};

}  // namespace keelson::detail

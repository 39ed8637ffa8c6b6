#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "keelson/async/scope.h"
#include "keelson/async/threads.h"
#include "keelson/client/config.h"

namespace keelson::proxy {

// Which of a cluster's API servers is in use. A plain value.
struct ActiveServer {
  std::size_t index = 0;
  // When the proxy moved to it from another.
  Instant since = Instant::min();
  // When the check that chose or kept it began.
  Instant checked = Instant::min();
};

// Several API servers of one cluster. All loops use the same one at a time. A plain value.
struct ApiServers {
  std::vector<std::string> urls;
  Published<ActiveServer> active;
  // Asks for a check at once, since a request has failed.
  Mailbox<bool>::Sender check_now;
};

// Chooses the active server, by asking for its /readyz every second. It moves only when that server
// fails and another does better. One loop.
class ServerMonitor {
 public:
  using OneLoop = void;

  // There is a transport for each URL.
  ServerMonitor(std::vector<std::string> urls,
                std::vector<std::shared_ptr<http::Transport>> transports);

  const ApiServers& servers() const { return servers_; }

 private:
  // From worst to best.
  enum class Health : std::uint8_t { unreachable, silent, unready, ready };

  Task<> run();
  Task<> check(std::size_t index, Health* health) const;
  Task<std::size_t> choose(std::size_t active, Health its_health) const;

  std::vector<std::shared_ptr<http::Transport>> transports_;
  Mailbox<bool> check_now_{1};
  ApiServers servers_;
  Scope running_;
};

// Sends each request to the active server, over the transport of that index. One loop.
//
// When that server fails, a request goes on to the next if it was not sent, or if it is a read or a
// review. Watches of the old server are cut off, while its logs and tunnels are left to run.
std::shared_ptr<http::Transport> make_failover_transport(
    ApiServers servers, std::vector<std::shared_ptr<http::Transport>> transports);

// A transport with the config's credentials to each URL.
Result<std::vector<std::shared_ptr<http::Transport>>> connect_to_each(
    ClusterConfig config, const std::vector<std::string>& urls);
// The same to the active one of the servers, or without them to the config's own URL.
Result<std::shared_ptr<http::Transport>> connect_to_active(
    const ClusterConfig& config, const std::optional<ApiServers>& servers);

}  // namespace keelson::proxy

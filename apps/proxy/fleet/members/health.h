#pragma once

#include <optional>
#include <string>

#include "keelson/base/metrics.h"

#include "apps/proxy/fleet/members/all_resources.h"

namespace keelson::proxy::fleet {

// How one member is doing. Immutable once published: any thread.
struct MemberHealth {
  bool is_ready() const { return reason.empty(); }
  // The member's entry in the answer to /clusters.
  Value to_value(std::string_view name) const;

  // One word for what is wrong, such as "Unreachable". Empty when nothing is.
  std::string reason = "Loading";
  std::string message = {};
  // When `reason` last changed.
  Timestamp since = std::chrono::system_clock::now();
  // What is cached of it.
  std::size_t resources = 0;
  std::size_t objects = 0;
};

// Publishes one member's health, and keeps its metrics, until it is dropped. One loop.
class HealthMonitor {
 public:
  using OneLoop = void;

  explicit HealthMonitor(std::string name);
  ~HealthMonitor();

  const Published<MemberHealth>& health() const { return published_; }
  // For a member whose configuration cannot be used.
  void set_invalid(const Error& error);
  // `discovered` is given for a member of which all resources are cached.
  void start(Client client, ClusterHandle cluster,
             std::optional<Published<DiscoveredResources>> discovered);

 private:
  Task<> follow(Client client, ClusterHandle cluster,
                std::optional<Published<DiscoveredResources>> discovered);
  void publish(MemberHealth next);
  void count(const MemberHealth& health, double sign) const;

  std::string name_;
  Published<MemberHealth> published_;
  metrics::Gauge unready_;
  metrics::Gauge objects_;
  Scope following_;
};

}  // namespace keelson::proxy::fleet

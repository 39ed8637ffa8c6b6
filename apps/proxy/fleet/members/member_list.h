#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "apps/proxy/fleet/members/health.h"
#include "apps/proxy/store/cluster_cache.h"

namespace keelson::proxy::fleet {

// The namespaces to show of each resource, by kind_name(). An empty set shows all.
using Scopes = std::map<std::string, std::set<std::string, std::less<>>>;

// "Deployment.v1.apps", which is also a name that a ClusterCache takes.
std::string kind_name(std::string_view kind, std::string_view api_version);

// A cluster that should be a member. A plain value.
struct MemberSpec {
  std::string name;
  Result<ClusterConfig> config;
  // The credentials for forwarded requests, when those of the cache may not impersonate.
  std::optional<ClusterConfig> impersonator = {};
  // Names as kubectl takes them, or kAllResources alone.
  std::vector<std::string> resources = {};
  // Without scopes, the merged view shows all that is cached.
  std::optional<Scopes> scopes = {};
  // Changes whenever `config` or `impersonator` does, which restarts the member's cache.
  Value fingerprint = {};
};

// A member, as any loop may reach it. Immutable once published: any thread.
struct MemberHandle {
  // Whether it is known which resources to cache, and those have been listed.
  bool is_loaded() const;

  std::string name;
  // Stays the same for as long as the member keeps its cache.
  std::uint64_t serial = 0;
  // Nothing when its configuration is unusable.
  std::optional<ClusterHandle> cluster;
  std::optional<ClusterConfig> impersonator;
  std::optional<Scopes> scopes;
  // Whether this member is also the home cluster, which authenticates the callers.
  bool is_home = false;
  // Set when all of its resources are cached.
  std::optional<Published<DiscoveredResources>> discovered = {};
  Published<MemberHealth> health = Published<MemberHealth>();
};

// The current members. Immutable once published: any thread.
struct MemberList {
  // Whether every member has loaded, or the time allowed for that is over. A member that is down
  // must not keep the proxy out of service.
  bool is_ready() const;

  // In name order.
  std::vector<MemberHandle> members;
  // False until the members are known.
  bool is_complete = false;
  Instant awaited_until;
};

// Keeps a cache for each member, and publishes the MemberList. One loop.
class MemberManager {
 public:
  using OneLoop = void;

  explicit MemberManager(http::ClientOptions home) : home_(std::move(home)) {}

  const Published<MemberList>& member_list() const { return member_list_; }
  // Members that stay as they were keep their caches. Of two with one name, the first counts.
  void set(const std::vector<MemberSpec>& member_specs);

 private:
  struct ManagedMember {
    MemberHandle handle;
    Value fingerprint;
    std::unique_ptr<ClusterCache> cache;
    std::unique_ptr<HealthMonitor> monitor;
    // Its task uses `cache`, so it is declared after it.
    std::unique_ptr<Scope> discovering;
  };

  ManagedMember start_member(const MemberSpec& member_spec);

  http::ClientOptions home_;
  std::map<std::string, ManagedMember> managed_;
  std::uint64_t serials_ = 0;
  Instant started_ = now();
  Published<MemberList> member_list_;
};

}  // namespace keelson::proxy::fleet

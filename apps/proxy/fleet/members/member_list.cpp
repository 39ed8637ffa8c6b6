#include "apps/proxy/fleet/members/member_list.h"

#include <algorithm>

#include "keelson/base/log.h"

namespace keelson::proxy::fleet {
namespace {

constexpr Duration kTimeToLoad = 30s;

// When a member's namespaces change, its watchers must list again. Giving the member a new cache
// makes them do so.
bool changes_namespaces(const std::optional<Scopes>& before, const std::optional<Scopes>& after) {
  return before && after && std::ranges::any_of(*before, [&](const auto& old) {
           const auto found = after->find(old.first);
           return found != after->end() && found->second != old.second;
         });
}

Result<Client> client_for(const MemberSpec& member_spec) {
  if (!member_spec.config) return member_spec.config.error();
  return Client::make(*member_spec.config, {.name = "keelson-proxy"});
}

}  // namespace

std::string kind_name(std::string_view kind, std::string_view api_version) {
  const std::size_t slash = api_version.find('/');
  if (slash == std::string_view::npos) return fmt::format("{}.{}.", kind, api_version);
  return fmt::format("{}.{}.{}", kind, api_version.substr(slash + 1), api_version.substr(0, slash));
}

bool MemberHandle::is_loaded() const {
  if (!cluster) return true;
  return (!discovered || discovered->latest()->is_known) && cluster->resources.latest()->is_ready();
}

bool MemberList::is_ready() const {
  return is_complete &&
         (now() >= awaited_until || std::ranges::all_of(members, &MemberHandle::is_loaded));
}

MemberManager::ManagedMember MemberManager::start_member(const MemberSpec& member_spec) {
  ManagedMember managed{.handle = {.name = member_spec.name,
                                   .serial = ++serials_,
                                   .impersonator = member_spec.impersonator},
                        .fingerprint = member_spec.fingerprint,
                        .monitor = std::make_unique<HealthMonitor>(member_spec.name)};
  managed.handle.health = managed.monitor->health();
  const Result<Client> client = client_for(member_spec);
  if (!client) {
    log::error("skipping a member",
               {{"cluster", member_spec.name}, {"cause", client.error().message()}});
    managed.monitor->set_invalid(client.error());
    return managed;
  }
  const http::ClientOptions& connection = member_spec.config->connection;
  managed.handle.is_home = connection.url == home_.url && connection.proxy_url == home_.proxy_url &&
                           connection.tls.server_name == home_.tls.server_name;
  managed.cache = std::make_unique<ClusterCache>(*member_spec.config, *client);
  managed.handle.cluster = managed.cache->handle();
  if (std::ranges::count(member_spec.resources, kAllResources) > 0) {
    managed.discovering = std::make_unique<Scope>();
    managed.discovering->spawn(cache_all_resources(member_spec.name, *client, managed.cache.get(),
                                                   managed.handle.discovered.emplace()));
  }
  managed.monitor->start(*client, managed.cache->handle(), managed.handle.discovered);
  log::info("a member joins", {{"cluster", member_spec.name}});
  return managed;
}

void MemberManager::set(const std::vector<MemberSpec>& member_specs) {
  std::map<std::string, ManagedMember> next;
  for (const MemberSpec& member_spec : member_specs) {
    if (next.contains(member_spec.name)) continue;
    auto old = managed_.extract(member_spec.name);
    const bool stays = old && old.mapped().fingerprint == member_spec.fingerprint &&
                       !changes_namespaces(old.mapped().handle.scopes, member_spec.scopes);
    ManagedMember managed = stays ? std::move(old.mapped()) : start_member(member_spec);
    managed.handle.scopes = member_spec.scopes;
    if (managed.cache && !managed.discovering) managed.cache->set_resources(member_spec.resources);
    next.emplace(member_spec.name, std::move(managed));
  }
  for (const auto& [name, gone] : managed_) log::info("a member leaves", {{"cluster", name}});
  MemberList member_list{.is_complete = true, .awaited_until = started_ + kTimeToLoad};
  for (const auto& [name, managed] : next) member_list.members.push_back(managed.handle);
  member_list_.publish(std::move(member_list));
  managed_ = std::move(next);
}

}  // namespace keelson::proxy::fleet

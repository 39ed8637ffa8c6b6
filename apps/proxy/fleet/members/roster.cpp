#include "apps/proxy/fleet/members/roster.h"

#include <algorithm>

#include "keelson/base/log.h"

namespace keelson::proxy::fleet {
namespace {

constexpr Duration kTimeToLoad = 30s;

// Watchers must then list again, which a new cache makes them do.
bool changes_namespaces(const std::optional<Scopes>& before, const std::optional<Scopes>& after) {
  return before && after && std::ranges::any_of(*before, [&](const auto& old) {
           const auto found = after->find(old.first);
           return found != after->end() && found->second != old.second;
         });
}

Result<Client> client_for(const Applicant& applicant) {
  if (!applicant.config) return applicant.config.error();
  return Client::make(*applicant.config, {.name = "keelson-proxy"});
}

}  // namespace

std::string kind_name(std::string_view kind, std::string_view api_version) {
  const std::size_t slash = api_version.find('/');
  if (slash == std::string_view::npos) return fmt::format("{}.{}.", kind, api_version);
  return fmt::format("{}.{}.{}", kind, api_version.substr(slash + 1), api_version.substr(0, slash));
}

bool Roster::is_ready() const {
  const auto is_loaded = [](const Enrolled& member) {
    return !member.cluster || member.cluster->catalog.latest()->is_ready();
  };
  return is_complete && (now() >= awaited_until || std::ranges::all_of(members, is_loaded));
}

Enrolment::Kept Enrolment::admit(const Applicant& applicant) {
  Kept kept{.enrolled = {.name = applicant.name,
                         .serial = ++serials_,
                         .impersonator = applicant.impersonator},
            .fingerprint = applicant.fingerprint};
  const Result<Client> client = client_for(applicant);
  if (!client) {
    log::error("skipping a member",
               {{"cluster", applicant.name}, {"cause", client.error().message()}});
    return kept;
  }
  const http::ClientOptions& way = applicant.config->connection;
  kept.enrolled.is_home = way.url == home_.url && way.proxy_url == home_.proxy_url &&
                          way.tls.server_name == home_.tls.server_name;
  kept.cache = std::make_unique<ClusterCache>(*applicant.config, *client);
  kept.enrolled.cluster = kept.cache->handle();
  log::info("a member joins", {{"cluster", applicant.name}});
  return kept;
}

void Enrolment::set(const std::vector<Applicant>& applicants) {
  std::map<std::string, Kept> next;
  for (const Applicant& applicant : applicants) {
    if (next.contains(applicant.name)) continue;
    auto old = kept_.extract(applicant.name);
    const bool stays = old && old.mapped().fingerprint == applicant.fingerprint &&
                       !changes_namespaces(old.mapped().enrolled.scopes, applicant.scopes);
    Kept kept = stays ? std::move(old.mapped()) : admit(applicant);
    kept.enrolled.scopes = applicant.scopes;
    if (kept.cache) kept.cache->set_resources(applicant.resources);
    next.emplace(applicant.name, std::move(kept));
  }
  for (const auto& [name, gone] : kept_) log::info("a member leaves", {{"cluster", name}});
  Roster roster{.is_complete = true, .awaited_until = started_ + kTimeToLoad};
  for (const auto& [name, kept] : next) roster.members.push_back(kept.enrolled);
  roster_.publish(std::move(roster));
  kept_ = std::move(next);
}

}  // namespace keelson::proxy::fleet

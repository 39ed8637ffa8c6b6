#include "apps/proxy/fleet/members/member_client.h"

#include <algorithm>

#include "keelson/base/log.h"
#include "keelson/value/json.h"

#include "apps/proxy/fleet/members/identity.h"
#include "apps/proxy/fleet/members/origin.h"

namespace keelson::proxy::fleet {
namespace {

constexpr Duration kSuspectTimeout = 50ms;
constexpr Duration kSuspicionLasts = 15s;
constexpr Duration kRereadColumnsAfter = 1min;
constexpr std::int64_t kMaxWaiters = 8;
constexpr std::size_t kMaxRemembered = 4096;
constexpr std::size_t kMaxDecisionKeyBytes = 16U << 10U;

std::string decision_key(const AccessRequest& access_request) {
  const Attributes& asked = access_request.asked;
  return to_json(Value::array({access_request.caller->to_value(), access_request.user->to_value(),
                               asked.verb, asked.group, asked.resource, asked.subresource, asked.ns,
                               asked.name, asked.target.parameter("labelSelector"),
                               asked.target.parameter("fieldSelector")}));
}

Attributes attributes_of(const Resource& resource) {
  return {.group = resource.group, .version = resource.version, .resource = resource.plural};
}

}  // namespace

struct MemberClient::Review {
  std::optional<AccessDecision> decision;
  Signal ended;
};

MemberClient::MemberClient(MemberHandle handle, const FleetOptions& options,
                           const AccessOptions& access)
    : handle_(std::move(handle)),
      annotation_(fmt::format(R"("{}":"{}")", kOriginAnnotation, handle_.name)),
      system_names_(options.system_names),
      timeout_(options.timeout),
      outage_access_(options.outage_access) {
  if (const Result<> connected = connect(access); !connected) {
    log::error("skipping a member", {{"cluster", name()}, {"cause", connected.error().message()}});
  }
}

Result<> MemberClient::connect(const AccessOptions& access) {
  if (!handle_.cluster) return {};
  const ClusterConfig& config = handle_.cluster->config;
  KEELSON_TRY(const Client own, Client::make(config, {.name = "keelson-proxy"}));
  KEELSON_TRY(auto forwarder, Forwarder::make(handle_.impersonator.value_or(config)));
  upstream_ = std::make_shared<Upstream>(*handle_.cluster, own, std::move(forwarder));
  access_.emplace(own, access);
  return {};
}

std::shared_ptr<Cacher> MemberClient::cacher_for(const Attributes& asked) {
  std::shared_ptr<Cacher> cacher = upstream_ ? upstream_->cacher_for(asked) : nullptr;
  return cacher && cacher->snapshot()->state != StoreSnapshot::State::absent ? cacher : nullptr;
}

std::shared_ptr<Cacher> MemberClient::cacher_of(const Resource& resource) {
  return cacher_for(attributes_of(resource));
}

std::vector<Resource> MemberClient::cached_resources() const {
  if (!handle_.cluster) return {};
  const std::shared_ptr<const CachedResources> cached = handle_.cluster->resources.latest();
  std::vector<Resource> all;
  all.reserve(cached->handles.size());
  for (const auto& handle : cached->handles) all.push_back(handle->layout->resource());
  return all;
}

std::string_view MemberClient::url() const {
  return handle_.cluster ? handle_.cluster->config.connection.url : std::string_view();
}

bool MemberClient::is_loading(const Attributes& asked) const {
  if (!upstream_) return false;
  if (!handle_.discovered) return !upstream_->is_ready();
  // One resource that never loads, such as a CRD with a broken webhook, must not hold up the rest.
  const std::shared_ptr<const DiscoveredResources> discovered = handle_.discovered->latest();
  const auto is_it = [&](const Resource& resource) {
    return resource.plural == asked.resource && resource.group == asked.group &&
           resource.version == asked.version;
  };
  return !discovered->is_known ||
         (std::ranges::any_of(discovered->resources, is_it) && !upstream_->is_ready());
}

bool MemberClient::may_have(const Resource& resource) {
  if (handle_.scopes &&
      !handle_.scopes->contains(kind_name(resource.kind, resource.api_version()))) {
    return false;
  }
  return cacher_of(resource) || !has_answered(attributes_of(resource));
}

Scopes::mapped_type MemberClient::namespaces_of(const Resource& resource) const {
  if (!handle_.scopes || !resource.namespaced) return {};
  const auto found = handle_.scopes->find(kind_name(resource.kind, resource.api_version()));
  return found != handle_.scopes->end() ? found->second : Scopes::mapped_type();
}

Task<AccessDecision> MemberClient::authorize(AccessRequest access_request) {
  if (!access_) co_return AccessDecision{.kind = AccessDecision::Kind::unauthenticated};
  const std::shared_ptr<Cacher> cacher = cacher_for(access_request.asked);
  const bool is_suspect = now() < suspect_until_ || (cacher && cacher->snapshot()->is_disconnected);
  const Instant began = now();
  // The review outlives the wait, so that a late answer still counts for the next request.
  const auto review = std::make_shared<Review>();
  reviews_.spawn(run_review(access_request, review));
  co_await review->ended.wait_until(began + (is_suspect ? kSuspectTimeout : timeout_ / 5));
  if (!review->decision && !is_suspect) suspect_until_ = now() + kSuspicionLasts;
  if (!review->decision && !access_request.accepts_stale && !access_request.is_optional) {
    if (const ConcurrencyLimit::Place place = waiters_.try_enter(kMaxWaiters)) {
      co_await review->ended.wait_until(began + timeout_);
    }
  }
  if (review->decision && review->decision->kind != AccessDecision::Kind::no_answer)
    co_return *review->decision;

  const auto before = allowed_.find(decision_key(access_request));
  if (!access_request.accepts_stale || before == allowed_.end() ||
      now() - before->second >= outage_access_) {
    co_return AccessDecision();
  }
  co_return AccessDecision{AccessDecision::Kind::allowed_before,
                           identity_of(*access_request.user).value_or(UserInfo())};
}

Task<> MemberClient::run_review(AccessRequest access_request, std::shared_ptr<Review> review) {
  const Instant asked_at = now();
  const Result<AccessDecision> decision = co_await decide(&access_request);
  if (decision) {
    if (decision->is_allowed() && now() - asked_at < timeout_ / 5) suspect_until_ = {};
    if (access_request.asked.is_read() && cacher_for(access_request.asked)) {
      remember(decision_key(access_request), *decision);
    }
    review->decision = *decision;
  } else {
    const int code = decision.error().code();
    review->decision = {code == 401 || code == 403 ? AccessDecision::Kind::unauthenticated
                                                   : AccessDecision::Kind::no_answer};
    if (code != 429) suspect_until_ = now() + kSuspicionLasts;
    if (now() >= quiet_until_) {
      quiet_until_ = now() + 10s;
      log::warning("a member gives no review",
                   {{"cluster", name()}, {"cause", decision.error().message()}});
    }
  }
  review->ended.notify();
}

Result<UserInfo> MemberClient::identity_of(const UserInfo& user) const {
  return handle_.is_home ? user : identity_in_member(user, system_names_);
}

Task<Result<AccessDecision>> MemberClient::decide(const AccessRequest* access_request) const {
  const Result<UserInfo> caller = identity_of(*access_request->caller);
  const Result<UserInfo> user = identity_of(*access_request->user);
  if (!caller || !user) {
    co_return AccessDecision{AccessDecision::Kind::refused, *access_request->user,
                             (caller ? user : caller).error().message()};
  }
  if (!access_) co_return Error("there are no credentials", "Unauthorized", 401);
  const Access access = *access_;
  // The home cluster has allowed the impersonation, but that does not bind a member, which must
  // allow it too.
  if (access_request->caller != access_request->user && !handle_.is_home) {
    for (const Attributes& right : rights_to_impersonate(*user)) {
      KEELSON_CO_TRY(const Decision decision, co_await access.authorize(*caller, right));
      if (decision.is_allowed) continue;
      co_return AccessDecision{
          AccessDecision::Kind::refused, *user,
          fmt::format("the member does not let {} impersonate {} {}", to_json(caller->name),
                      right.resource, to_json(right.name))};
    }
  }
  KEELSON_CO_TRY(const Decision decision, co_await access.authorize(*user, access_request->asked));
  co_return AccessDecision{
      decision.is_allowed ? AccessDecision::Kind::allowed : AccessDecision::Kind::refused, *user,
      decision.reason};
}

void MemberClient::remember(std::string key, const AccessDecision& decision) {
  if (!decision.is_allowed() || key.size() > kMaxDecisionKeyBytes) {
    allowed_.erase(key);
    return;
  }
  if (allowed_.size() >= kMaxRemembered) {
    std::vector<Instant> times;
    times.reserve(allowed_.size());
    for (const auto& [known, time] : allowed_) times.push_back(time);
    std::ranges::sort(times);
    std::erase_if(allowed_, [&](const auto& old) { return old.second <= times[times.size() / 2]; });
  }
  allowed_.insert_or_assign(std::move(key), now());
}

Task<Value> MemberClient::printer_columns(Resource resource) {
  if (const auto& [expiry, columns] = columns_[resource]; now() < expiry) co_return columns;
  const Result<Object> definition = co_await with_timeout(
      timeout_ / 5, upstream_->client().get(resources::custom_resource_definitions(),
                                            Key("", resource.qualified_name())));
  auto& [expiry, columns] = columns_[resource];
  expiry = now() + (definition ? kRereadColumnsAfter : kSuspicionLasts);
  if (!definition) co_return columns;
  for (const Value& version : (*definition)["spec"]["versions"].items()) {
    if (version["name"] == resource.version) columns = version["additionalPrinterColumns"];
  }
  co_return columns;
}

std::vector<std::shared_ptr<MemberClient>> MemberClients::all() {
  std::shared_ptr<const MemberList> latest = published_.latest();
  if (latest == member_list_ || is_closed_) return members_;
  member_list_ = std::move(latest);
  std::vector<std::shared_ptr<MemberClient>> next;
  for (const MemberHandle& listed : member_list_->members) {
    const auto old = std::ranges::find_if(
        members_, [&](const auto& member) { return member->handle_.serial == listed.serial; });
    next.push_back(
        old != members_.end() ? *old : std::make_shared<MemberClient>(listed, options_, access_));
    next.back()->handle_.scopes = listed.scopes;
  }
  members_ = std::move(next);
  return members_;
}

void MemberClients::close() {
  is_closed_ = true;
  for (const auto& member : members_) {
    if (member->upstream_) member->upstream_->close();
  }
}

}  // namespace keelson::proxy::fleet

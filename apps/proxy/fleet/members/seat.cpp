#include "apps/proxy/fleet/members/seat.h"

#include <algorithm>

#include "keelson/base/log.h"
#include "keelson/value/json.h"

#include "apps/proxy/fleet/members/identity.h"
#include "apps/proxy/fleet/origin.h"

namespace keelson::proxy::fleet {
namespace {

constexpr Duration kSuspectPatience = 50ms;
constexpr Duration kSuspicionLasts = 15s;
constexpr Duration kRereadColumnsAfter = 1min;
constexpr std::int64_t kMaxPatient = 8;
constexpr std::size_t kMaxRemembered = 4096;
constexpr std::size_t kMaxWordingBytes = 16U << 10U;

std::string wording_of(const Petition& petition) {
  const Attributes& asked = petition.asked;
  return to_json(Value::array({petition.caller->to_value(), petition.user->to_value(), asked.verb,
                               asked.group, asked.resource, asked.subresource, asked.ns, asked.name,
                               asked.target.parameter("labelSelector"),
                               asked.target.parameter("fieldSelector")}));
}

}  // namespace

struct Seat::Review {
  std::optional<Verdict> verdict;
  Signal ended;
};

Seat::Seat(Enrolled enrolled, const FleetOptions& options, const AccessOptions& access)
    : enrolled_(std::move(enrolled)),
      annotation_(fmt::format(R"("{}":"{}")", kOriginAnnotation, enrolled_.name)),
      system_names_(options.system_names),
      timeout_(options.timeout),
      outage_access_(options.outage_access) {
  if (const Result<> connected = connect(access); !connected) {
    log::error("skipping a member", {{"cluster", name()}, {"cause", connected.error().message()}});
  }
}

Result<> Seat::connect(const AccessOptions& access) {
  if (!enrolled_.cluster) return {};
  const ClusterConfig& config = enrolled_.cluster->config;
  KEELSON_TRY(const Client own, Client::make(config, {.name = "keelson-proxy"}));
  KEELSON_TRY(auto forwarder, Forwarder::make(enrolled_.impersonator.value_or(config)));
  upstream_ = std::make_shared<Upstream>(*enrolled_.cluster, own, std::move(forwarder));
  access_.emplace(own, access);
  return {};
}

std::shared_ptr<Replica> Seat::replica_for(const Attributes& asked) {
  std::shared_ptr<Replica> replica = upstream_ ? upstream_->replica_for(asked) : nullptr;
  return replica && replica->snapshot()->state != Snapshot::State::absent ? replica : nullptr;
}

bool Seat::may_have(const Resource& resource) {
  if (enrolled_.scopes &&
      !enrolled_.scopes->contains(kind_name(resource.kind, resource.api_version()))) {
    return false;
  }
  return !has_answered() ||
         replica_for(
             {.group = resource.group, .version = resource.version, .resource = resource.plural});
}

Scopes::mapped_type Seat::namespaces_of(const Resource& resource) const {
  if (!enrolled_.scopes || !resource.namespaced) return {};
  const auto found = enrolled_.scopes->find(kind_name(resource.kind, resource.api_version()));
  return found != enrolled_.scopes->end() ? found->second : Scopes::mapped_type();
}

Task<Verdict> Seat::authorize(Petition petition) {
  if (!access_) co_return Verdict{.kind = Verdict::Kind::locked_out};
  const std::shared_ptr<Replica> replica = replica_for(petition.asked);
  const bool is_suspect = now() < suspect_until_ || (replica && replica->snapshot()->is_cut_off);
  const Instant began = now();
  // The review outlives the wait, so that a late answer still counts for the next request.
  const auto review = std::make_shared<Review>();
  reviews_.spawn(hold(petition, review));
  co_await review->ended.wait_until(began + (is_suspect ? kSuspectPatience : timeout_ / 5));
  if (!review->verdict && !is_suspect) suspect_until_ = now() + kSuspicionLasts;
  if (!review->verdict && !petition.takes_old_data && !petition.is_optional) {
    if (const Headcount::Place place = patient_.try_enter(kMaxPatient)) {
      co_await review->ended.wait_until(began + timeout_);
    }
  }
  if (review->verdict && review->verdict->kind != Verdict::Kind::silent) co_return *review->verdict;

  const auto before = allowed_.find(wording_of(petition));
  if (!petition.takes_old_data || before == allowed_.end() ||
      now() - before->second >= outage_access_) {
    co_return Verdict();
  }
  co_return Verdict{Verdict::Kind::allowed_before, known_as(*petition.user).value_or(UserInfo())};
}

Task<> Seat::hold(Petition petition, std::shared_ptr<Review> review) {
  const Instant asked_at = now();
  const Result<Verdict> verdict = co_await decide(&petition);
  if (verdict) {
    if (verdict->is_allowed() && now() - asked_at < timeout_ / 5) suspect_until_ = {};
    if (petition.asked.is_read() && replica_for(petition.asked)) {
      remember(wording_of(petition), *verdict);
    }
    review->verdict = *verdict;
  } else {
    const int code = verdict.error().code();
    review->verdict = {code == 401 || code == 403 ? Verdict::Kind::locked_out
                                                  : Verdict::Kind::silent};
    if (code != 429) suspect_until_ = now() + kSuspicionLasts;
    if (now() >= quiet_until_) {
      quiet_until_ = now() + 10s;
      log::warning("a member gives no review",
                   {{"cluster", name()}, {"cause", verdict.error().message()}});
    }
  }
  review->ended.notify();
}

Result<UserInfo> Seat::known_as(const UserInfo& user) const {
  return enrolled_.is_home ? user : carried_across(user, system_names_);
}

Task<Result<Verdict>> Seat::decide(const Petition* petition) const {
  const Result<UserInfo> caller = known_as(*petition->caller);
  const Result<UserInfo> user = known_as(*petition->user);
  if (!caller || !user) {
    co_return Verdict{Verdict::Kind::refused, *petition->user,
                      (caller ? user : caller).error().message()};
  }
  if (!access_) co_return Error("there are no credentials", "Unauthorized", 401);
  const Access access = *access_;
  // The home cluster has allowed the impersonation, but it speaks for itself only.
  if (petition->caller != petition->user && !enrolled_.is_home) {
    for (const Attributes& right : rights_to_impersonate(*user)) {
      KEELSON_CO_TRY(const Decision decision, co_await access.authorize(*caller, right));
      if (decision.is_allowed) continue;
      co_return Verdict{Verdict::Kind::refused, *user,
                        fmt::format("the member does not let {} impersonate {} {}",
                                    to_json(caller->name), right.resource, to_json(right.name))};
    }
  }
  KEELSON_CO_TRY(const Decision decision, co_await access.authorize(*user, petition->asked));
  co_return Verdict{decision.is_allowed ? Verdict::Kind::allowed : Verdict::Kind::refused, *user,
                    decision.reason};
}

void Seat::remember(std::string wording, const Verdict& verdict) {
  if (!verdict.is_allowed() || wording.size() > kMaxWordingBytes) {
    allowed_.erase(wording);
    return;
  }
  if (allowed_.size() >= kMaxRemembered) {
    std::vector<Instant> times;
    times.reserve(allowed_.size());
    for (const auto& [known, time] : allowed_) times.push_back(time);
    std::ranges::sort(times);
    std::erase_if(allowed_, [&](const auto& old) { return old.second <= times[times.size() / 2]; });
  }
  allowed_.insert_or_assign(std::move(wording), now());
}

Task<Value> Seat::printer_columns(Resource resource) {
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

std::vector<std::shared_ptr<Seat>> Seats::all() {
  std::shared_ptr<const Roster> latest = published_.latest();
  if (latest == roster_ || is_closed_) return seats_;
  roster_ = std::move(latest);
  std::vector<std::shared_ptr<Seat>> next;
  for (const Enrolled& member : roster_->members) {
    const auto old = std::ranges::find_if(
        seats_, [&](const auto& seat) { return seat->enrolled_.serial == member.serial; });
    next.push_back(old != seats_.end() ? *old : std::make_shared<Seat>(member, options_, access_));
    next.back()->enrolled_.scopes = member.scopes;
  }
  seats_ = std::move(next);
  return seats_;
}

void Seats::close() {
  is_closed_ = true;
  for (const auto& seat : seats_) {
    if (seat->upstream_) seat->upstream_->close();
  }
}

}  // namespace keelson::proxy::fleet

#include "apps/proxy/fleet/view/fan_out.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/proxy/serve/cached_read.h"
#include "apps/proxy/serve/replies.h"

namespace keelson::proxy::fleet {
namespace {

using Status = MemberResult::Status;

std::optional<Version> version_wanted(const MergedRequest& request, std::string_view cluster) {
  if (!request.access_request.accepts_stale) return std::nullopt;
  if (!request.versions) return 0;
  const auto found = request.versions->find(cluster);
  return found != request.versions->end() ? found->second : 0;
}

Task<Result<VersionedSnapshot>> snapshot_for(std::shared_ptr<Cacher> cacher,
                                             const MergedRequest* request,
                                             std::optional<Version> version) {
  const ReadRequest& read = request->read;
  // A watch that resumes needs no contents, and may wait for its version.
  if (read.verb == ReadRequest::Verb::watch && !read.sends_objects && version > 0) {
    co_return VersionedSnapshot{Contents(request->layout), version.value_or(0)};
  }
  if (cacher->snapshot()->is_disconnected &&
      (!version || *version > cacher->snapshot()->latest().version)) {
    co_return Error("the member does not answer");
  }
  KEELSON_CO_TRY(const VersionedSnapshot snapshot,
                 co_await choose_snapshot(cacher, request->selection.range(), version, false));
  if (!request->is_exact || !version) co_return snapshot;
  const std::shared_ptr<const StoreSnapshot> known = cacher->snapshot();
  if (std::optional<VersionedSnapshot> exact = known->at(*version)) co_return *exact;
  // A consistent read of part of a resource can return a version that the cache's watch has not
  // reached. The watch has then seen no change since, so the current contents are right for it.
  if (known->version < *version) co_return VersionedSnapshot{snapshot.contents, *version};
  co_return Error("the version is too old", "Expired", 410);
}

// A caller who may see an object in two members must be told that its name is ambiguous, even if
// they may change it in only one. So a member that refuses a write is asked about a get and a
// list. Otherwise `kubectl delete -l` could list an object in one member and delete it in another.
Task<AccessDecision::Kind> may_see(std::shared_ptr<MemberClient> member,
                                   AccessRequest access_request) {
  access_request.asked.verb = "get";
  access_request.asked.subresource.clear();
  const AccessDecision::Kind to_get = (co_await member->authorize(access_request)).kind;
  if (to_get != AccessDecision::Kind::refused) co_return to_get;
  Attributes& asked = access_request.asked;
  asked.verb = "list";
  asked.name.clear();
  // A request for one Namespace has that as its namespace, and a list of them has none.
  if (asked.group.empty() && asked.resource == "namespaces") asked.ns.clear();
  co_return (co_await member->authorize(std::move(access_request))).kind;
}

std::string names_of(const std::vector<MemberResult>& results, Status status) {
  std::vector<std::string> names;
  for (const MemberResult& result : results) {
    if (result.status == status) names.push_back(result.member->name());
  }
  return join(names, ", ");
}

// Whether the client's resourceVersion covers a member that this answer cannot include. The client
// must then list again, or it would keep that member's objects for ever.
bool has_lost_member(const FanOut& fan_out, const MergedRequest& request) {
  return request.versions && std::ranges::any_of(*request.versions, [&](const auto& entry) {
           if (entry.first == kListingMark) return true;
           if (!request.search.wants_cluster(entry.first) || entry.first < request.first_cluster)
             return false;
           return std::ranges::none_of(fan_out.results, [&](const MemberResult& result) {
             return result.member->name() == entry.first &&
                    (result.has_contents() || result.status == Status::unavailable);
           });
         });
}

// Once one member is known to have the name, the others can only make it ambiguous.
void look_up_name(std::vector<MemberResult>& results, const MergedRequest& request) {
  const Key key(request.read.ns, request.read.name);
  for (MemberResult& result : results) {
    const std::shared_ptr<Cacher> cacher = result.member->cacher_of(request.resource());
    result.had_name = cacher && cacher->snapshot()->contents.find(key);
  }
  if (std::ranges::none_of(results, &MemberResult::had_name)) return;
  for (MemberResult& result : results) result.is_optional = !result.had_name;
}

bool has_found_name(const FanOut& fan_out, const MergedRequest& request) {
  const Key key(request.read.ns, request.read.name);
  return std::ranges::any_of(fan_out.results, [&](const MemberResult& result) {
    return result.has_contents() && result.shows(key, request.search) &&
           result.snapshot->contents.find(key);
  });
}

}  // namespace

Task<> query_member(MemberResult* result, const MergedRequest* request, Duration timeout) {
  const Instant deadline = now() + (result->is_optional ? timeout / 5 : timeout);
  AccessRequest access_request = request->access_request;
  access_request.is_optional = access_request.is_optional || result->is_optional;
  const Attributes& asked = access_request.asked;
  result->decision = co_await result->member->authorize(access_request);
  AccessDecision::Kind kind = result->decision.kind;
  if (kind == AccessDecision::Kind::refused && (!asked.is_read() || !asked.subresource.empty())) {
    kind = co_await may_see(result->member, access_request);
  }
  const std::shared_ptr<Cacher> cacher = result->member->cacher_for(asked);
  const bool is_ready = cacher && cacher->snapshot()->state == StoreSnapshot::State::ready;
  if (kind == AccessDecision::Kind::refused) result->status = Status::refused;
  // A member whose cache has loaded is never skipped, since its objects would seem to be deleted.
  if (kind == AccessDecision::Kind::unauthenticated && !is_ready) result->status = Status::skipped;
  if (!is_ready || !AccessDecision{kind}.is_allowed()) co_return;

  const Result<VersionedSnapshot> snapshot = co_await with_timeout(
      std::max<Duration>(deadline - now(), timeout / 5),
      snapshot_for(cacher, request, version_wanted(*request, result->member->name())));
  if (!snapshot) {
    if (snapshot.error().reason() == "Expired") result->status = Status::expired;
    co_return;
  }
  const bool is_stale =
      kind == AccessDecision::Kind::allowed_before || cacher->snapshot()->is_disconnected;
  result->status = is_stale ? Status::stale : Status::fresh;
  result->cacher = cacher;
  result->snapshot = std::make_shared<const VersionedSnapshot>(*snapshot);
  result->namespaces = result->member->namespaces_of(request->resource());
}

Task<FanOut> FanOut::run(std::shared_ptr<MemberClients> members, const MergedRequest* request) {
  FanOut fan_out{.unknown_clusters = request->search.named_clusters()};
  for (const std::shared_ptr<MemberClient>& member : members->all()) {
    if (!member->may_have(request->resource())) continue;
    std::erase(fan_out.unknown_clusters, member->name());
    if (!request->search.wants_cluster(member->name()) || member->name() < request->first_cluster)
      continue;
    if (request->is_exact && request->versions && !request->versions->contains(member->name()))
      continue;
    fan_out.results.push_back({member});
  }
  if (request->is_read_by_name) look_up_name(fan_out.results, *request);
  Scope asking;
  for (MemberResult& result : fan_out.results)
    asking.spawn(query_member(&result, request, members->timeout()));
  co_await asking.join();
  co_return std::move(fan_out);
}

std::optional<http::Response> FanOut::refusal(const MergedRequest& request) const {
  const bool has_any_contents = std::ranges::any_of(results, &MemberResult::has_contents);
  const auto refusing = std::ranges::find(results, Status::refused, &MemberResult::status);
  const bool is_watch = request.read.verb == ReadRequest::Verb::watch;
  const bool is_found = request.is_read_by_name && has_found_name(*this, request);
  // Leaving out a member that the caller has seen would look like the deletion of its objects.
  const bool misses_one = std::ranges::any_of(results, [&](const MemberResult& result) {
    if (result.status != Status::unavailable || (is_found && !result.had_name)) return false;
    const std::optional<Version> version = version_wanted(request, result.member->name());
    const bool can_join_later = is_watch && !request.read.sends_objects;
    return !has_any_contents ||
           (!request.search.is_partial && (!version || (*version > 0 && !can_join_later)));
  });
  if (misses_one) {
    return status_reply(
        503, "ServiceUnavailable",
        fmt::format("no answer from the clusters {}: use /clusters/NAME, or read the others with "
                    "-l search.keelson.dev/partial",
                    names_of(results, Status::unavailable)));
  }
  if (!has_any_contents && refusing != results.end()) {
    return forbidden_reply(*request.access_request.user, request.access_request.asked,
                           results.size() == 1 ? refusing->decision.reason : "no member allows it");
  }
  const bool is_resuming = is_watch && !request.read.sends_objects;
  if ((request.is_exact || is_resuming) && has_lost_member(*this, request)) {
    return status_reply(410, "Expired",
                        "the version is too old, or the members have changed: list again");
  }
  if (!has_any_contents && (!results.empty() || !unknown_clusters.empty())) {
    return results.empty() ? status_reply(400, "BadRequest",
                                          fmt::format("no member named {} has {}",
                                                      quote(unknown_clusters.front()),
                                                      request.resource().qualified_name()))
                           : status_reply(503, "ServiceUnavailable",
                                          "the proxy cannot sign in to the clusters " +
                                              names_of(results, Status::skipped));
  }
  return std::nullopt;
}

void FanOut::add_warnings(http::Response& reply) const {
  const auto warn = [&](const std::string& names, std::string_view what) {
    if (!names.empty()) add_warning(reply, fmt::format("{}: {}", what, names));
  };
  warn(names_of(results, Status::refused), "left out, since they forbid this request");
  warn(names_of(results, Status::skipped), "left out, since the proxy cannot sign in to them");
  warn(names_of(results, Status::unavailable), "left out, since they do not answer or are loading");
  warn(names_of(results, Status::stale), "may be out of date, since they do not answer");
  if (!unknown_clusters.empty())
    warn(quote(join(unknown_clusters, ", ")), "not members with this resource");
}

VersionVector FanOut::versions() const {
  VersionVector all;
  for (const MemberResult& result : results) {
    if (result.has_contents()) all.emplace(result.member->name(), result.snapshot->version);
  }
  return all;
}

Task<std::optional<Table>> FanOut::table(const MergedRequest* request) const {
  const std::optional<Table::Include> include = request->table;
  if (!include) co_return std::nullopt;
  auto source = std::ranges::find(results, Status::fresh, &MemberResult::status);
  if (source == results.end()) source = std::ranges::find_if(results, &MemberResult::has_contents);
  Value printer_columns;
  if (request->layout->is_custom() && source != results.end()) {
    printer_columns = co_await source->member->printer_columns(request->resource());
  }
  co_return Table(request->resource(), printer_columns, *include);
}

}  // namespace keelson::proxy::fleet

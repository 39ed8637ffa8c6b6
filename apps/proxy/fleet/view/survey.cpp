#include "apps/proxy/fleet/view/survey.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/proxy/serve/cached_read.h"
#include "apps/proxy/serve/replies.h"

namespace keelson::proxy::fleet {
namespace {

using Standing = Share::Standing;

std::optional<Version> version_wanted(const Inquiry& inquiry, std::string_view cluster) {
  if (!inquiry.petition.takes_old_data) return std::nullopt;
  if (!inquiry.versions) return 0;
  const auto found = inquiry.versions->find(cluster);
  return found != inquiry.versions->end() ? found->second : 0;
}

Task<Result<Edition>> edition_for(std::shared_ptr<Replica> replica, const Inquiry* inquiry,
                                  std::optional<Version> version) {
  const Reading& reading = inquiry->reading;
  // A watch that resumes needs no contents, and may wait for its version.
  if (reading.verb == Reading::Verb::watch && !reading.sends_objects && version > 0) {
    co_return Edition{Contents(inquiry->layout), version.value_or(0)};
  }
  if (replica->snapshot()->is_cut_off &&
      (!version || *version > replica->snapshot()->latest().version)) {
    co_return Error("the member does not answer");
  }
  KEELSON_CO_TRY(const Edition edition,
                 co_await choose_edition(replica, inquiry->selection.range(), version, false));
  if (!inquiry->is_exact || !version) co_return edition;
  const std::shared_ptr<const Snapshot> known = replica->snapshot();
  if (std::optional<Edition> exact = known->at(*version)) co_return *exact;
  // A narrow proof gives a version that no event has reached, so nothing has changed since.
  if (known->version < *version) co_return Edition{edition.contents, *version};
  co_return Error("the version is too old", "Expired", 410);
}

// Who may see an object must be told that its name is ambiguous, even if they may change only one.
Task<Verdict::Kind> may_see(std::shared_ptr<Seat> seat, Petition petition) {
  petition.asked.verb = "get";
  petition.asked.subresource.clear();
  co_return (co_await seat->authorize(std::move(petition))).kind;
}

std::string names_of(const std::vector<Share>& shares, Standing standing) {
  std::vector<std::string> names;
  for (const Share& share : shares) {
    if (share.standing == standing) names.push_back(share.seat->name());
  }
  return join(names, ", ");
}

// Whether the request's version has objects of a member that this answer cannot have.
bool has_lost_member(const Survey& survey, const Inquiry& inquiry) {
  return inquiry.versions && std::ranges::any_of(*inquiry.versions, [&](const auto& entry) {
           if (entry.first == kListingMark) return true;
           if (!inquiry.search.wants_cluster(entry.first) || entry.first < inquiry.first_cluster)
             return false;
           return std::ranges::none_of(survey.shares, [&](const Share& share) {
             return share.seat->name() == entry.first &&
                    (share.is_given() || share.standing == Standing::unavailable);
           });
         });
}

}  // namespace

Task<> consult(Share* share, const Inquiry* inquiry, Duration timeout) {
  const Instant deadline = now() + timeout;
  const Attributes& asked = inquiry->petition.asked;
  share->verdict = co_await share->seat->authorize(inquiry->petition);
  Verdict::Kind kind = share->verdict.kind;
  if (kind == Verdict::Kind::refused && (!asked.is_read() || !asked.subresource.empty())) {
    kind = co_await may_see(share->seat, inquiry->petition);
  }
  const std::shared_ptr<Replica> replica = share->seat->replica_for(asked);
  const bool is_ready = replica && replica->snapshot()->state == Snapshot::State::ready;
  if (kind == Verdict::Kind::refused) share->standing = Standing::refused;
  // One that has been loaded must not seem to have lost its objects.
  if (kind == Verdict::Kind::locked_out && !is_ready) share->standing = Standing::skipped;
  if (!is_ready || !Verdict{kind}.is_allowed()) co_return;

  const Result<Edition> edition = co_await with_timeout(
      std::max<Duration>(deadline - now(), timeout / 5),
      edition_for(replica, inquiry, version_wanted(*inquiry, share->seat->name())));
  if (!edition) {
    if (edition.error().reason() == "Expired") share->standing = Standing::expired;
    co_return;
  }
  const bool is_old = kind == Verdict::Kind::allowed_before || replica->snapshot()->is_cut_off;
  share->standing = is_old ? Standing::old : Standing::given;
  share->replica = replica;
  share->edition = std::make_shared<const Edition>(*edition);
  share->namespaces = share->seat->namespaces_of(inquiry->resource());
}

Task<Survey> Survey::take(std::shared_ptr<Seats> seats, const Inquiry* inquiry) {
  Survey survey{.strangers = inquiry->search.named_clusters()};
  for (const std::shared_ptr<Seat>& seat : seats->all()) {
    if (!seat->may_have(inquiry->resource())) continue;
    std::erase(survey.strangers, seat->name());
    if (!inquiry->search.wants_cluster(seat->name()) || seat->name() < inquiry->first_cluster)
      continue;
    if (inquiry->is_exact && inquiry->versions && !inquiry->versions->contains(seat->name()))
      continue;
    survey.shares.push_back({seat});
  }
  Scope asking;
  for (Share& share : survey.shares) asking.spawn(consult(&share, inquiry, seats->timeout()));
  co_await asking.join();
  co_return std::move(survey);
}

std::optional<http::Response> Survey::refusal(const Inquiry& inquiry) const {
  const bool is_any_given = std::ranges::any_of(shares, &Share::is_given);
  const auto refusing = std::ranges::find(shares, Standing::refused, &Share::standing);
  const bool is_watch = inquiry.reading.verb == Reading::Verb::watch;
  // Leaving out a member that the caller has seen would look like the deletion of its objects.
  const bool misses_one = std::ranges::any_of(shares, [&](const Share& share) {
    if (share.standing != Standing::unavailable) return false;
    const std::optional<Version> version = version_wanted(inquiry, share.seat->name());
    const bool can_join_later = is_watch && !inquiry.reading.sends_objects;
    return !is_any_given ||
           (!inquiry.search.is_partial && (!version || (*version > 0 && !can_join_later)));
  });
  if (misses_one) {
    return status_reply(
        503, "ServiceUnavailable",
        fmt::format("no answer from the clusters {}: use /clusters/NAME, or read the others with "
                    "-l search.keelson.dev/partial",
                    names_of(shares, Standing::unavailable)));
  }
  if (!is_any_given && refusing != shares.end()) {
    return forbidden_reply(*inquiry.petition.user, inquiry.petition.asked,
                           shares.size() == 1 ? refusing->verdict.reason : "no member allows it");
  }
  const bool is_resuming = is_watch && !inquiry.reading.sends_objects;
  if ((inquiry.is_exact || is_resuming) && has_lost_member(*this, inquiry)) {
    return status_reply(410, "Expired",
                        "the version is too old, or the members have changed: list again");
  }
  if (!is_any_given && (!shares.empty() || !strangers.empty())) {
    return shares.empty()
               ? status_reply(400, "BadRequest",
                              fmt::format("no member named {} has {}", quote(strangers.front()),
                                          inquiry.resource().qualified_name()))
               : status_reply(503, "ServiceUnavailable",
                              "the proxy cannot sign in to the clusters " +
                                  names_of(shares, Standing::skipped));
  }
  return std::nullopt;
}

void Survey::add_warnings(http::Response& reply) const {
  const auto warn = [&](const std::string& names, std::string_view what) {
    if (!names.empty()) add_warning(reply, fmt::format("{}: {}", what, names));
  };
  warn(names_of(shares, Standing::refused), "left out, since they forbid this request");
  warn(names_of(shares, Standing::skipped), "left out, since the proxy cannot sign in to them");
  warn(names_of(shares, Standing::unavailable),
       "left out, since they do not answer or are loading");
  warn(names_of(shares, Standing::old), "may be out of date, since they do not answer");
  if (!strangers.empty()) warn(quote(join(strangers, ", ")), "not members with this resource");
}

VersionVector Survey::versions() const {
  VersionVector all;
  for (const Share& share : shares) {
    if (share.is_given()) all.emplace(share.seat->name(), share.given().version);
  }
  return all;
}

Task<std::optional<Table>> Survey::table(const Inquiry* inquiry) const {
  const std::optional<Table::Include> include = inquiry->table;
  if (!include) co_return std::nullopt;
  auto source = std::ranges::find(shares, Standing::given, &Share::standing);
  if (source == shares.end()) source = std::ranges::find_if(shares, &Share::is_given);
  Value printer_columns;
  if (inquiry->layout->is_custom() && source != shares.end()) {
    printer_columns = co_await source->seat->printer_columns(inquiry->resource());
  }
  co_return Table(inquiry->resource(), printer_columns, *include);
}

}  // namespace keelson::proxy::fleet

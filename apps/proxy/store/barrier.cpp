#include "apps/proxy/store/barrier.h"

#include <algorithm>

#include "keelson/async/scope.h"
#include "keelson/base/log.h"

namespace keelson::proxy {
namespace {

constexpr std::size_t kMaxBarrierRequests = 100'000;
// A resource that changed this recently is likely to change again soon, which would bring the store
// to the probed version. A round waits kMoment for that before it pays for a digest.
constexpr Duration kBusyPeriod = 100ms;
constexpr Duration kMoment = 20ms;
// How long to wait for the watch to deliver changes that the cluster is known to have made.
constexpr Duration kCatchUpTime = 3s;
constexpr Duration kDigestTimeout = 30s;
constexpr Duration kBetweenGivenProbes = 500ms;
// A request that may turn out to be needless is made only if it adds this fraction to a round's
// cost, at most.
constexpr std::size_t kSmallFraction = 8;

std::size_t count_in(const Contents& contents, const Selection& selection) {
  Cursor cursor(contents, selection);
  if (!selection.has_selectors()) return cursor.candidates();
  std::size_t count = 0;
  while (cursor.next() != nullptr) ++count;
  return count;
}

// The second metric is the same count under its released name and label values.
void count_request(std::string_view kind, std::string_view released_kind) {
  metrics::Counter("keelson_proxy_consistency_checks_total",
                   "Requests to the API server that prove the cache up to date.", {{"kind", kind}})
      .add();
  metrics::Counter("keelson_proxy_barrier_requests_total",
                   "The same count as keelson_proxy_consistency_checks_total.",
                   {{"kind", released_kind}})
      .add();
}

}  // namespace

Barrier::Barrier(Client client, Store* store)
    : client_(std::move(client)), store_(store), inbox_(kMaxBarrierRequests) {}

Barrier::~Barrier() { answer({}, Error("the resource is cached no longer")); }

Task<> Barrier::run() {
  Scope probing;
  probing.spawn(probe_for_given_versions());
  while (true) {
    do {
      take(co_await inbox_.receive());
    } while (inbox_.has_item());
    if (!round_.empty()) co_await run_round();
  }
}

void Barrier::take(BarrierRequest request) {
  if (!request.reply) {
    highest_given_ = std::max(highest_given_, request.given);
    has_unknown_given_ = has_unknown_given_ || request.given == 0;
    given_.notify();
    return;
  }
  Group& group = round_[{request.selection.range().ns, request.selection.query()}];
  group.selection = std::move(request.selection);
  group.replies.push_back(*std::move(request.reply));
}

Task<> Barrier::probe_for_given_versions() {
  while (true) {
    while (highest_given_ == 0 && !has_unknown_given_) co_await given_.wait();
    const Version given = std::exchange(highest_given_, 0);
    const bool is_unknown = std::exchange(has_unknown_given_, false);
    if ((!is_unknown && given <= store_->quiet_through()) || !can_compare()) continue;
    // The server's cache has usually reached that version, and answers for a fraction of the cost.
    // A failure needs no handling, since the watch is then likely to be broken too.
    if (co_await read_version("0") && given > store_->quiet_through()) {
      (void)co_await read_version("");
    }
    co_await sleep_for(kBetweenGivenProbes);
  }
}

Task<> Barrier::run_round() {
  const StoreSnapshot* known = &store_->snapshot();
  const Instant deadline = now() + kCatchUpTime;
  while (known->is_interrupted) {
    if (known->is_disconnected || !co_await store_->advanced().wait_until(deadline)) {
      co_return answer({}, Error("the cache's watch is broken"));
    }
  }
  std::vector<Selection> selections;
  std::size_t digests_cost = 0;
  std::size_t reads_cost = 0;
  for (const auto& [key, group] : round_) {
    selections.push_back(group.selection);
    const std::size_t cost = digest_cost(Cursor(known->contents, group.selection));
    digests_cost += cost;
    reads_cost += cost * group.replies.size();
  }
  if (reads_cost >= kRequestCost * kSmallFraction) {
    const Result<bool> is_current = co_await match_probe();
    if (!is_current) co_return answer({}, is_current.error());
    if (*is_current) co_return answer({}, store_->snapshot().latest());
  }
  // The store keeps the version of a whole proof, so that serves later reads too. But the server
  // has an index for one name or one node, and then reads nothing else.
  const Range& first = selections.front().range();
  const bool is_indexed = selections.size() == 1 && (!first.name.empty() || !first.node.empty());
  const bool is_whole_cheap = !is_indexed && kRequestCost + known->contents.size() <=
                                                 digests_cost + (digests_cost / kSmallFraction);
  // The store would refuse a watch from a narrow proof's version, as long as an earlier epoch has
  // had that number too.
  if (is_whole_cheap || known->latest().version < known->earlier_epochs_end) {
    selections = {Selection()};
  }
  Scope digests;
  for (Selection& selection : selections) digests.spawn(answer_by_digest(std::move(selection)));
  co_await digests.join();
}

Task<Result<Version>> Barrier::read_version(std::string least) {
  count_request("probe", "probe");
  KEELSON_CO_TRY(
      const Value list,
      co_await probe(client_, store_->snapshot().contents.layout().resource(), std::move(least)));
  const auto latest = parse_version(list.at({"metadata", "resourceVersion"}).as_string());
  if (!latest) co_return Error("the server's list has no version");
  store_->note_quiet_through(*latest);
  co_return *latest;
}

Task<Result<bool>> Barrier::match_probe() {
  KEELSON_CO_TRY(const Version latest, co_await read_version(""));
  const Instant deadline = now() - store_->last_change() < kBusyPeriod ? now() + kMoment : now();
  while (!has_reached(latest) && now() < deadline) {
    co_await store_->advanced().wait_until(deadline);
  }
  co_return has_reached(latest);
}

Task<> Barrier::answer_by_digest(Selection selection) {
  if (selection.is_everything()) {
    count_request("list_digest", "census");
  } else {
    count_request("narrow_list_digest", "narrow_census");
  }
  const Result<VersionedSnapshot> outcome =
      co_await with_timeout(kDigestTimeout, match_digest(selection));
  if (!outcome) log::debug("cannot prove the cache", {{"cause", outcome.error().message()}});
  answer(selection, outcome);
}

Task<Result<VersionedSnapshot>> Barrier::match_digest(Selection selection) {
  const StoreSnapshot* known = &store_->snapshot();
  KEELSON_CO_TRY(
      const ListDigest digest,
      co_await fetch_list_digest(client_, known->contents.layout().resource(), selection));
  const Instant deadline = now() + kCatchUpTime;
  while (can_compare()) {
    if (has_reached(digest.version)) co_return known->latest();
    if (known->version >= digest.newest && count_in(known->contents, selection) == digest.count) {
      if (selection.is_everything()) store_->prove(digest.version);
      store_->note_quiet_through(digest.version);
      co_return VersionedSnapshot{known->contents, digest.version};
    }
    if (!co_await store_->advanced().wait_until(deadline)) break;
  }
  co_return Error("the cache is behind the cluster");
}

void Barrier::answer(const Selection& selection, const Result<VersionedSnapshot>& outcome) {
  const auto [first, last] = selection.is_everything()
                                 ? std::pair(round_.begin(), round_.end())
                                 : round_.equal_range({selection.range().ns, selection.query()});
  for (auto group = first; group != last; ++group) {
    for (const auto& reply : group->second.replies) reply.send(outcome);
  }
  round_.erase(first, last);
}

// Versions prove nothing across a broken watch, since etcd may have been restored meanwhile.
bool Barrier::can_compare() const {
  const StoreSnapshot& known = store_->snapshot();
  return known.state == StoreSnapshot::State::ready && !known.is_interrupted;
}

bool Barrier::has_reached(Version version) const {
  return can_compare() && store_->snapshot().latest().version >= version;
}

}  // namespace keelson::proxy

#include "apps/proxy/store/barrier.h"

#include <set>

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
// One request costs the server about as much as this many objects in a list digest.
constexpr std::size_t kObjectsPerRequest = 100;

std::size_t count_in(const Contents& contents, const Range& range) {
  if (range.is_everything()) return contents.size();
  std::size_t count = 0;
  for (Cursor cursor(contents, Selection::of(contents.layout(), range));
       cursor.next() != nullptr;) {
    ++count;
  }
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
  while (true) {
    do {
      BarrierRequest request = co_await inbox_.receive();
      round_.emplace(std::move(request.range), std::move(request.reply));
    } while (inbox_.has_item());
    co_await run_round();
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
  std::set<Range> ranges;
  for (const auto& [range, reply] : round_) ranges.insert(range);
  // A digest of one name or one node's Pods costs no more than the probe that might save it, so the
  // probe is skipped.
  const Range& first = *ranges.begin();
  if (ranges.size() > 1 || (first.name.empty() && first.node.empty())) {
    const Result<bool> is_current = co_await match_probe();
    if (!is_current) co_return answer({}, is_current.error());
    if (*is_current) co_return answer({}, store_->snapshot().latest());
  }
  // The store does not keep a narrow proof's version, and so would refuse a watch from it as long
  // as an earlier epoch has had that number too.
  if (ranges.contains({}) || known->latest().version < known->earlier_epochs_end ||
      ranges.size() > 1 + (known->contents.size() / kObjectsPerRequest)) {
    ranges = {Range()};
  }
  Scope digests;
  for (const Range& range : ranges) digests.spawn(answer_by_digest(range));
  co_await digests.join();
}

Task<Result<bool>> Barrier::match_probe() {
  count_request("probe", "probe");
  KEELSON_CO_TRY(const Value list,
                 co_await probe(client_, store_->snapshot().contents.layout().resource()));
  const auto latest = parse_version(list.at({"metadata", "resourceVersion"}).as_string());
  if (!latest) co_return Error("the server's list has no version");
  const Instant deadline = now() - store_->last_change() < kBusyPeriod ? now() + kMoment : now();
  while (!has_reached(*latest) && now() < deadline) {
    co_await store_->advanced().wait_until(deadline);
  }
  co_return has_reached(*latest);
}

Task<> Barrier::answer_by_digest(Range range) {
  if (range.is_everything()) {
    count_request("list_digest", "census");
  } else {
    count_request("narrow_list_digest", "narrow_census");
  }
  const Result<VersionedSnapshot> outcome =
      co_await with_timeout(kDigestTimeout, match_digest(range));
  if (!outcome) log::debug("cannot prove the cache", {{"cause", outcome.error().message()}});
  answer(range, outcome);
}

Task<Result<VersionedSnapshot>> Barrier::match_digest(Range range) {
  const StoreSnapshot* known = &store_->snapshot();
  KEELSON_CO_TRY(const ListDigest digest,
                 co_await fetch_list_digest(client_, known->contents.layout().resource(), range));
  const Instant deadline = now() + kCatchUpTime;
  while (can_compare()) {
    if (has_reached(digest.version)) co_return known->latest();
    if (known->version >= digest.newest && count_in(known->contents, range) == digest.count) {
      if (range.is_everything()) store_->prove(digest.version);
      store_->note_given(digest.version);
      co_return VersionedSnapshot{known->contents, digest.version};
    }
    if (!co_await store_->advanced().wait_until(deadline)) break;
  }
  co_return Error("the cache is behind the cluster");
}

void Barrier::answer(const Range& range, const Result<VersionedSnapshot>& outcome) {
  const auto [first, last] =
      range.is_everything() ? std::pair(round_.begin(), round_.end()) : round_.equal_range(range);
  for (auto waiter = first; waiter != last; ++waiter) waiter->second.send(outcome);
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

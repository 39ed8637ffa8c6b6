#include "apps/proxy/store/snapshot.h"

#include <algorithm>
#include <limits>

namespace keelson::proxy {
namespace {

// An older version is rebuilt by undoing changes. Each takes some microseconds on a serving loop,
// so their number is bounded.
constexpr std::size_t kMaxUndone = 4096;

std::pair<Version, std::uint64_t> past(Version version) {
  return {version, std::numeric_limits<std::uint64_t>::max()};
}

}  // namespace

std::size_t topic(std::string_view kind, std::string_view text) {
  const std::hash<std::string_view> hash;
  return (hash(kind) * 31) + hash(text);
}

std::size_t node_topic(std::string_view node) { return topic(" node", node); }

History::Iterator changes_after(const History& history, Version seen) {
  return history.lower_bound(past(seen));
}

History StoreSnapshot::history_of(const Range& range) const {
  const bool names_one = range.names_one(contents.layout());
  if (!names_one && range.node.empty()) return history;
  const History* own =
      history_by_topic.find(names_one ? topic(range.ns, range.name) : node_topic(range.node));
  return own != nullptr ? *own : History();
}

bool StoreSnapshot::is_in_gap(Version seen) const {
  return std::ranges::any_of(gaps, [&](const HistoryGap& gap) { return gap.contains(seen); });
}

bool StoreSnapshot::can_resume(const Selection& selection, Version seen) const {
  if (state != State::ready || seen < oldest || is_of_earlier_epoch(seen) || is_in_gap(seen)) {
    return false;
  }
  const History own = history_of(selection.range());
  for (const HistoryGap& gap : gaps) {
    if (gap.before <= seen) continue;
    auto at = changes_after(own, gap.before - 1);
    for (; at != own.end() && at->key.first == gap.before; ++at) {
      if (at->value->is_inferred && at->value->concerns(selection)) return false;
    }
  }
  return true;
}

bool StoreSnapshot::is_of_earlier_epoch(Version seen) const {
  return seen <= earlier_epochs_end && reused.find(seen) == nullptr;
}

std::optional<VersionedSnapshot> StoreSnapshot::at(Version wanted,
                                                   const Selection& selection) const {
  if (std::ranges::binary_search(proofs, wanted)) return VersionedSnapshot{contents, wanted};
  if (wanted < oldest || wanted > version || is_in_gap(wanted)) return std::nullopt;
  const History own = history_of(selection.range());
  if (own.size() - own.rank(past(wanted)) > kMaxUndone) return std::nullopt;
  std::vector<const EntryChange*> later;
  for (auto change = changes_after(own, wanted); change != own.end(); ++change) {
    if (change->value->concerns(selection)) later.push_back(change->value.get());
  }
  std::ranges::reverse(later);
  Contents earlier = contents;
  for (const EntryChange* change : later) {
    const EntryPtr held = earlier.find(change->latest().key());
    if (held || change->before) earlier = earlier.replacing(held, change->before);
  }
  return VersionedSnapshot{std::move(earlier), wanted};
}

}  // namespace keelson::proxy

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

History::Iterator StoreSnapshot::changes_after(Version seen) const {
  return history.lower_bound(past(seen));
}

bool StoreSnapshot::is_of_earlier_epoch(Version seen) const {
  return seen <= earlier_epochs_end && reused.find(seen) == nullptr;
}

std::optional<VersionedSnapshot> StoreSnapshot::at(Version wanted) const {
  if (std::ranges::binary_search(proofs, wanted)) return VersionedSnapshot{contents, wanted};
  if (wanted < oldest || wanted > version) return std::nullopt;
  if (history.size() - history.rank(past(wanted)) > kMaxUndone) return std::nullopt;
  std::vector<const EntryChange*> later;
  for (auto change = changes_after(wanted); change != history.end(); ++change) {
    later.push_back(change->value.get());
  }
  std::ranges::reverse(later);
  Contents earlier = contents;
  for (const EntryChange* change : later)
    earlier = earlier.replacing(change->after, change->before);
  return VersionedSnapshot{std::move(earlier), wanted};
}

}  // namespace keelson::proxy

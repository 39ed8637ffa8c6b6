#include "apps/proxy/store/snapshot.h"

#include <algorithm>
#include <limits>

namespace keelson::proxy {
namespace {

// Each takes some microseconds to undo.
constexpr std::size_t kMaxUndone = 4096;

std::pair<Version, std::uint64_t> past(Version version) {
  return {version, std::numeric_limits<std::uint64_t>::max()};
}

}  // namespace

History::Iterator Snapshot::changes_after(Version seen) const {
  return history.lower_bound(past(seen));
}

std::optional<Edition> Snapshot::at(Version wanted) const {
  if (std::ranges::binary_search(proofs, wanted)) return Edition{contents, wanted};
  if (wanted < oldest || wanted > version) return std::nullopt;
  if (history.size() - history.rank(past(wanted)) > kMaxUndone) return std::nullopt;
  std::vector<const Change*> later;
  for (auto change = changes_after(wanted); change != history.end(); ++change) {
    later.push_back(change->value.get());
  }
  std::ranges::reverse(later);
  Contents earlier = contents;
  for (const Change* change : later) earlier = earlier.replacing(change->after, change->before);
  return Edition{std::move(earlier), wanted};
}

}  // namespace keelson::proxy

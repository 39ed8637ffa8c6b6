#include "src/cache/relist.h"

#include <algorithm>

namespace keelson::detail {
namespace {

// Changing one object in a snapshot costs about as much as building this many anew.
constexpr std::size_t kCostOfOneChange = 8;

std::vector<Change> changes_between(const Snapshot& known, const std::vector<Object>& listed) {
  std::vector<Change> changes;
  for (const auto& [key, old] : known.objects()) {
    if (!std::ranges::binary_search(listed, key, {}, &Object::key)) {
      changes.push_back({.before = old});
    }
  }
  for (const Object& object : listed) {
    const Object* old = known.get(object.key());
    if (old == nullptr || &old->value() != &object.value()) add_change(changes, old, object);
  }
  return changes;
}

}  // namespace

bool is_unchanged(const Object& known, const Object& object) {
  return known.resource_version() == object.resource_version() &&
         known.differs_only_in_version(object);
}

void add_change(std::vector<Change>& changes, const Object* before, const Object& after) {
  if (before != nullptr && before->uid() == after.uid()) {
    changes.push_back({.before = *before, .after = after});
    return;
  }
  if (before != nullptr) changes.push_back({.before = *before});
  changes.push_back({.after = after});
}

Relist Relist::of(const Snapshot& known, std::vector<Object> listed) {
  if (known.objects().empty()) {
    // The changes come second, so that they reuse the memory that the building has freed.
    Relist first{Snapshot(known.indexes(), std::move(listed))};
    first.changes.reserve(first.snapshot.objects().size());
    for (const auto& [key, object] : first.snapshot.objects()) {
      first.changes.push_back({.after = object});
    }
    return first;
  }
  // Of two objects with one key, the last wins.
  std::ranges::reverse(listed);
  std::ranges::stable_sort(listed, {}, &Object::key);
  listed.erase(std::ranges::unique(listed, {}, &Object::key).begin(), listed.end());

  Relist next{known, changes_between(known, listed)};
  if (next.changes.size() * kCostOfOneChange > listed.size()) {
    next.snapshot = Snapshot(known.indexes(), std::move(listed));
    return next;
  }
  for (const Change& change : next.changes) {
    next.snapshot = change.after ? next.snapshot.with(*change.after)
                                 : next.snapshot.without(change.latest().key());
  }
  return next;
}

}  // namespace keelson::detail

#include "apps/replicate/merge.h"

#include <algorithm>

namespace keelson::replicate {

Merged merge(const Value& current, const Value& wanted, const ManagedKeys& before,
             Precedence precedence) {
  const auto was_managed = [&](const Member& entry) {
    return std::ranges::binary_search(before.managed, entry.name());
  };
  const auto was_added = [&](const Member& entry) {
    return was_managed(entry) && !std::ranges::binary_search(before.kept, entry.name());
  };

  std::vector<Member> entries;
  for (const Member& entry : current.members()) {
    if (!was_added(entry)) entries.push_back(entry);
  }
  Merged merged;
  for (const Member& entry : wanted.members()) {
    const Value* present = current.find(entry.name());
    const bool is_own = present != nullptr && !was_managed(entry);
    if (is_own && precedence == Precedence::target && *present != entry.value) {
      merged.conflicts.emplace_back(entry.name());
      continue;
    }
    entries.push_back(entry);
    merged.keys.managed.emplace_back(entry.name());
    if (was_managed(entry) ? !was_added(entry) : is_own && precedence != Precedence::source) {
      merged.keys.kept.emplace_back(entry.name());
    }
  }
  merged.entries = Value::map(std::move(entries));
  return merged;
}

}  // namespace keelson::replicate

#include "keelson/value/patch.h"

namespace keelson {

Value apply_merge_patch(const Value& document, const Value& patch) {
  if (!patch.is_map()) return patch;
  std::vector<Member> members;
  for (const Member& member : document.members()) {
    if (!patch.contains(member.name())) members.push_back(member);
  }
  for (const auto& [key, change] : patch.members()) {
    if (!change.is_null())
      members.push_back({key, apply_merge_patch(document[key.as_string()], change)});
  }
  return Value::take_map(members);
}

Value diff_merge_patch(const Value& from, const Value& to) {
  if (!from.is_map() || !to.is_map()) return to;
  if (from.shares_node_with(to)) return Value::map();
  std::vector<Member> changes;
  for (const Member& member : from.members()) {
    if (!to.contains(member.name())) changes.push_back({member.key, nullptr});
  }
  for (const auto& [key, wanted] : to.members()) {
    const Value& present = from[key.as_string()];
    if (present.is_map() && wanted.is_map()) {
      Value change = diff_merge_patch(present, wanted);
      if (change.size() > 0) changes.push_back({key, std::move(change)});
    } else if (present != wanted) {
      changes.push_back({key, wanted});
    }
  }
  return Value::take_map(changes);
}

}  // namespace keelson

#include "keelson/value/sharing.h"

#include <algorithm>

namespace keelson {
namespace {

// Unlike operator==, this tells 1 from 1.0.
bool is_identical(const Value& left, const Value& right) {
  if (left.shares_node_with(right)) return true;
  if (left.kind() != right.kind() || left.weight() != right.weight()) return false;
  if (left.is_array()) return std::ranges::equal(left.items(), right.items(), is_identical);
  if (!left.is_map()) return left == right;
  return std::ranges::equal(left.members(), right.members(), [](const Member& a, const Member& b) {
    return a.name() == b.name() && is_identical(a.value, b.value);
  });
}

// Moves `members` on to the name, so that a walk in order takes one pass.
const Member* seek_member(std::span<const Member>& members, std::string_view name) {
  while (!members.empty() && members.front().name() < name) members = members.subspan(1);
  return !members.empty() && members.front().name() == name ? &members.front() : nullptr;
}

}  // namespace

Value share_equal_parts(const Value& value, const Value& first, const Value& second) {
  // Scalars and short strings have no memory of their own.
  if (!value.shares_node_with(value)) return value;
  if (is_identical(value, first)) return first;
  if (is_identical(value, second)) return second;
  if (value.is_string() || (first.size() == 0 && second.size() == 0)) return value;
  if (value.is_array()) {
    std::vector<Value> items;
    items.reserve(value.size());
    for (const Value& item : value.items()) {
      items.push_back(share_equal_parts(item, first[items.size()], second[items.size()]));
    }
    return Value::array(std::move(items));
  }
  std::span<const Member> firsts = first.members();
  std::span<const Member> seconds = second.members();
  std::vector<Member> members;
  members.reserve(value.size());
  for (const Member& member : value.members()) {
    const Member bare{member.key, Value()};
    const Member* in_second = seek_member(seconds, member.name());
    if (in_second == nullptr) in_second = &bare;
    const Member* in_first = seek_member(firsts, member.name());
    if (in_first == nullptr) in_first = in_second;
    members.push_back(
        {in_first->key, share_equal_parts(member.value, in_first->value, in_second->value)});
  }
  return Value::map(std::move(members));
}

}  // namespace keelson

#include "keelson/value/value.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>

#include "keelson/base/result.h"

namespace keelson {
namespace {

const Value& null_value() {
  static constinit const Value kNull;
  return kNull;
}

std::uint32_t saturated(std::size_t amount) {
  return static_cast<std::uint32_t>(std::min<std::size_t>(amount, UINT32_MAX));
}

// Most keys differ in their first byte, which spares the call to memcmp.
bool key_less(std::string_view left, std::string_view right) {
  if (!left.empty() && !right.empty() && left[0] != right[0]) {
    return static_cast<unsigned char>(left[0]) < static_cast<unsigned char>(right[0]);
  }
  return left < right;
}

bool member_less(const Member& left, const Member& right) {
  return key_less(left.name(), right.name());
}

const Member* first_not_before(std::span<const Member> members, std::string_view key) {
  return std::to_address(std::ranges::lower_bound(members, key, key_less, &Member::name));
}

// Stable, and without stable_sort's allocation for the small maps that are the rule.
void sort_members(std::span<Member> members) {
  if (members.size() > 32) {
    std::ranges::stable_sort(members, member_less);
    return;
  }
  for (std::size_t next = 1; next < members.size(); ++next) {
    if (!member_less(members[next], members[next - 1])) continue;
    Member moving = std::move(members[next]);
    std::size_t place = next;
    for (; place > 0 && member_less(moving, members[place - 1]); --place) {
      members[place] = std::move(members[place - 1]);
    }
    members[place] = std::move(moving);
  }
}

Value with_path(const Value& root, std::span<const std::string_view> path, Value value) {
  if (path.empty()) return value;
  return root.with(path[0], with_path(root[path[0]], path.subspan(1), std::move(value)));
}

Value without_path(const Value& root, std::span<const std::string_view> path) {
  if (path.empty()) return root;
  if (path.size() == 1) return root.without(path[0]);
  const Value* child = root.find(path[0]);
  if (child == nullptr || !child->is_map()) return root;
  Value trimmed = without_path(*child, path.subspan(1));
  return trimmed.shares_node_with(*child) ? root : root.with(path[0], std::move(trimmed));
}

bool numbers_equal(const Value& left, const Value& right) {
  if (left.is_real() && right.is_real()) return left.as_real() == right.as_real();
  // as_integer() gives its default for a real that is not a whole number. Comparing with two
  // different defaults makes such a real unequal to every integer.
  return left.as_integer(0) == right.as_integer(0) && left.as_integer(1) == right.as_integer(1);
}

}  // namespace

Value::Value(Tag tag, std::size_t size, std::size_t element_bytes) : tag_(tag) {
  if (size > UINT32_MAX) fatal("a value has more than 2^32 elements");
  void* memory = ::operator new(sizeof(Node) + (size * element_bytes));
  new (memory) Node{.references = 1, .size = saturated(size), .weight = 0, .depth = 0};
  store(memory);
}

Value::Value(std::string_view text) {
  if (text.size() <= bytes_.size()) {
    std::ranges::copy(text, bytes_.begin());
    length_ = static_cast<std::uint8_t>(text.size());
    tag_ = Tag::short_string;
    return;
  }
  *this = Value(Tag::long_string, text.size(), 1);
  std::memcpy(contents<char>(), text.data(), text.size());
  node()->weight = saturated(text.size() + 4);
}

Value Value::take_array(std::span<Value> items) {
  Value result(Tag::array, items.size(), sizeof(Value));
  std::size_t weight = 2;
  std::size_t depth = 0;
  for (const Value& item : items) {
    weight += item.weight();
    depth = std::max(depth, item.depth());
  }
  std::uninitialized_move(items.begin(), items.end(), result.contents<Value>());
  result.node()->weight = saturated(weight);
  result.node()->depth = saturated(depth + 1);
  return result;
}

Value Value::take_sorted_map(std::span<Member> members) {
  Value result(Tag::map, members.size(), sizeof(Member));
  std::size_t weight = 2;
  std::size_t depth = 0;
  for (const Member& member : members) {
    weight += member.key.weight() + member.value.weight();
    depth = std::max(depth, member.value.depth());
  }
  std::uninitialized_move(members.begin(), members.end(), result.contents<Member>());
  result.node()->weight = saturated(weight);
  result.node()->depth = saturated(depth + 1);
  return result;
}

Value Value::take_map(std::span<Member> members) {
  sort_members(members);
  std::size_t kept = 0;
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (i + 1 < members.size() && members[i].name() == members[i + 1].name()) continue;
    if (kept != i) members[kept] = std::move(members[i]);
    ++kept;
  }
  return take_sorted_map(members.first(kept));
}

Value Value::array(std::initializer_list<Value> items) { return array(std::vector(items)); }
Value Value::array(std::vector<Value> items) { return take_array(items); }
Value Value::map(std::initializer_list<Member> members) { return map(std::vector(members)); }
Value Value::map(std::vector<Member> members) { return take_map(members); }

void Value::release() noexcept {
  Node* const shared = node();
  // When this is the only reference, no other thread can touch the count, so the slower atomic
  // decrement is skipped.
  if (shared->references.load(std::memory_order_acquire) != 1 &&
      shared->references.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  if (tag_ == Tag::array) std::destroy_n(contents<Value>(), shared->size);
  if (tag_ == Tag::map) std::destroy_n(contents<Member>(), shared->size);
  ::operator delete(shared);
}

std::int64_t Value::as_integer(std::int64_t otherwise) const {
  if (is_integer()) return load<std::int64_t>();
  if (!is_real()) return otherwise;
  const auto real = load<double>();
  const bool fits = real >= -0x1p63 && real < 0x1p63 && std::trunc(real) == real;
  return fits ? static_cast<std::int64_t>(real) : otherwise;
}

double Value::as_real(double otherwise) const {
  if (is_real()) return load<double>();
  return is_integer() ? static_cast<double>(load<std::int64_t>()) : otherwise;
}

const Value* Value::find(std::string_view key) const {
  const std::span<const Member> all = members();
  // A scan compares lengths first, which beats bisection on small maps.
  if (all.size() <= 16) {
    // A short key is inside its member, so looking for one never follows a long key's pointer.
    const Tag tag = key.size() <= bytes_.size() ? Tag::short_string : Tag::long_string;
    for (const Member& member : all) {
      if (member.key.tag_ != tag) continue;
      const std::string_view name = member.name();
      if (name.size() == key.size() && (key.empty() || (name[0] == key[0] && name == key))) {
        return &member.value;
      }
    }
    return nullptr;
  }
  const Member* found = first_not_before(all, key);
  return found != all.data() + all.size() && found->name() == key ? &found->value : nullptr;
}

const Value& Value::operator[](std::string_view key) const {
  const Value* found = find(key);
  return found != nullptr ? *found : null_value();
}

const Value& Value::operator[](std::size_t index) const {
  return index < items().size() ? items()[index] : null_value();
}

const Value& Value::at(Path path) const {
  const Value* current = this;
  for (const std::string_view key : path) current = &(*current)[key];
  return *current;
}

Value Value::with(std::string_view key, Value value) const {
  const std::span<const Member> all = members();
  const Member* const end = all.data() + all.size();
  const Member* place = first_not_before(all, key);
  const bool replaces = place != end && place->name() == key;
  std::vector<Member> next;
  next.reserve(all.size() + 1);
  next.insert(next.end(), all.data(), place);
  next.push_back({replaces ? place->key : Value(key), std::move(value)});
  next.insert(next.end(), replaces ? place + 1 : place, end);
  return take_sorted_map(next);
}

Value Value::with(Path path, Value value) const { return with_path(*this, path, std::move(value)); }

Value Value::without(std::string_view key) const {
  if (!contains(key)) return *this;
  std::vector<Member> next;
  next.reserve(size() - 1);
  for (const Member& member : members()) {
    if (member.name() != key) next.push_back(member);
  }
  return take_sorted_map(next);
}

Value Value::without(Path path) const { return without_path(*this, path); }

Value Value::appended(Value item) const {
  std::vector<Value> next;
  next.reserve(items().size() + 1);
  next.assign(items().begin(), items().end());
  next.push_back(std::move(item));
  return take_array(next);
}

bool operator==(const Value& left, const Value& right) {
  if (left.is_number() && right.is_number()) return numbers_equal(left, right);
  if (left.tag_ != right.tag_) return false;
  if (left.shares_node_with(right)) return true;
  if (left.is_string()) return left.as_string() == right.as_string();
  if (left.is_array()) return std::ranges::equal(left.items(), right.items());
  if (!left.is_map()) return left.as_bool() == right.as_bool();
  return std::ranges::equal(left.members(), right.members(), [](const Member& a, const Member& b) {
    return a.name() == b.name() && a.value == b.value;
  });
}

std::string_view type_name(const Value& value) {
  constexpr std::array<std::string_view, 7> kNames{"null",   "boolean", "number", "number",
                                                   "string", "array",   "object"};
  return kNames.at(static_cast<std::size_t>(value.kind()));
}

}  // namespace keelson

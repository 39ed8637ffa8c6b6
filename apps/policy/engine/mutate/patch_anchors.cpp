#include "apps/policy/engine/mutate/patch_anchors.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "keelson/value/json.h"

#include "apps/policy/engine/pattern/anchor.h"
#include "apps/policy/engine/pattern/pattern.h"

namespace keelson::policy {
namespace {

// Nested conditional items multiply a patch's size. This bound is five times the largest object
// that Kubernetes stores.
constexpr std::size_t kMaxResolvedPatchBytes = 16U << 20U;

enum class Applies : std::uint8_t { yes, not_to_this_item, not_at_all };

bool is_condition(AnchorKind kind) {
  return kind == AnchorKind::condition || kind == AnchorKind::global;
}
bool is_patch_anchor(AnchorKind kind) {
  return is_condition(kind) || kind == AnchorKind::add_if_absent;
}
bool is_global(AnchorKind kind) { return kind == AnchorKind::global; }

bool holds_anchor(const Value& patch, bool (*wanted)(AnchorKind)) {
  return std::ranges::any_of(patch.members(),
                             [wanted](const Member& member) {
                               return wanted(parse_anchor(member.name()).kind) ||
                                      holds_anchor(member.value, wanted);
                             }) ||
         std::ranges::any_of(patch.items(),
                             [wanted](const Value& item) { return holds_anchor(item, wanted); });
}

// What is left to write once conditions are taken out, or nothing. As in Kyverno, an empty map
// counts as nothing, and the plain keys of a map under a condition are written too.
std::optional<Value> changes_of(const Value& patch) {
  if (patch.is_map()) {
    std::vector<Member> members;
    for (const Member& member : patch.members()) {
      const Anchor anchor = parse_anchor(member.name());
      const bool conditional = is_condition(anchor.kind);
      if (conditional && !member.value.is_map() && !member.value.is_array()) continue;
      if (auto changes = changes_of(member.value)) {
        members.push_back({conditional ? Value(anchor.key) : member.key, *std::move(changes)});
      }
    }
    return members.empty() ? std::nullopt : std::optional(Value::take_map(members));
  }
  if (patch.size() == 0) return patch;
  std::vector<Value> items;
  for (const Value& item : patch.items()) {
    if (holds_anchor(item, is_patch_anchor)) continue;
    if (auto changes = changes_of(item)) items.push_back(*std::move(changes));
  }
  return items.empty() ? std::nullopt : std::optional(Value::take_array(items));
}

// Turns each +(key) of a map into a plain key, or drops it. False when it has none.
bool settle_additions(Value& patch, const Value& target) {
  const auto adds = [](const Member& member) {
    return parse_anchor(member.name()).kind == AnchorKind::add_if_absent;
  };
  if (std::ranges::none_of(patch.members(), adds)) return false;
  std::vector<Member> members;
  for (const Member& member : patch.members()) {
    const std::string_view key = parse_anchor(member.name()).key;
    if (!adds(member)) {
      members.push_back(member);
    } else if (!target.contains(key)) {
      members.push_back({key, member.value});
    }
  }
  patch = Value::take_map(members);
  return true;
}

// Kyverno compares a condition's scalars as text.
Value as_compared(const Value& value) {
  return value.is_map() || value.is_array() || value.is_string() ? value : Value(to_json(value));
}

// Whether the text is a plain name, with no wildcard or operator. Nearly every condition is, and
// then no pattern need be compiled for each item of a list.
bool is_mere_name(std::string_view text) {
  const auto belongs = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '.'; };
  return !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0 &&
         std::ranges::all_of(text, belongs);
}

bool meets(const Value& actual, const Value& condition) {
  if (actual.is_string() && is_mere_name(condition.as_string())) return actual == condition;
  return Pattern(as_compared(condition)).match(as_compared(actual)).matched();
}

bool conditions_hold(Value& patch, const Value& target, AnchorKind kind) {
  const Value original = patch;
  for (const Member& member : original.members()) {
    const Anchor anchor = parse_anchor(member.name());
    if (anchor.kind != kind) continue;
    const Value* actual = target.find(anchor.key);
    if (actual == nullptr) return false;
    // A condition that holds additions asks only that its key exists.
    if (Value additions = member.value; settle_additions(additions, *actual)) {
      patch = patch.with(member.name(), std::move(additions));
    } else if (!meets(*actual, member.value)) {
      return false;
    }
  }
  return true;
}

// Resolves the +(key) anchors of `patch`, and expands its conditional items. `target` is nullptr
// where the resource has nothing.
Result<Applies> settle(Value& patch, const Value* target);

Result<Applies> settle_map(Value& patch, const Value& target) {
  settle_additions(patch, target);
  if (!conditions_hold(patch, target, AnchorKind::global)) return Applies::not_at_all;
  if (!conditions_hold(patch, target, AnchorKind::condition)) return Applies::not_to_this_item;
  std::vector<Member> members(patch.members().begin(), patch.members().end());
  Applies applies = Applies::yes;
  for (Member& member : members) {
    if (applies != Applies::yes || is_condition(parse_anchor(member.name()).kind)) continue;
    KEELSON_TRY(applies, settle(member.value, target.find(member.name())));
  }
  patch = Value::take_map(members);
  return applies;
}

// A global condition must hold for one item of the list, and changes none.
Result<Applies> check_global_item(Value item, const Value* list) {
  if (list == nullptr) return settle(item, nullptr);
  Applies verdict = Applies::yes;
  for (const Value& target : list->items()) {
    KEELSON_TRY(const Applies applies, settle(item, &target));
    if (applies == Applies::yes) return applies;
    if (applies == Applies::not_at_all) verdict = applies;
  }
  return verdict;
}

// Adds a plain item for each named item of the list that `item` applies to. As in Kyverno, a +(key)
// anchor is resolved once, against the first such item, and the result is used for the rest.
Result<> expand_item(Value item, const Value& list, std::vector<Value>& expanded) {
  std::size_t bytes = 0;
  for (const Value& target : list.items()) {
    KEELSON_TRY(const Applies applies, settle(item, &target));
    if (applies != Applies::yes || target["name"].is_null()) continue;
    if (const auto changes = changes_of(item)) {
      expanded.push_back(changes->with("name", target["name"]));
    }
    bytes += item.weight();
    if (bytes > kMaxResolvedPatchBytes) return fail("the patch grows past its limit of 16 MiB");
  }
  return {};
}

Result<Applies> settle_list(Value& patch, const Value* list) {
  if (list != nullptr && !list->is_array() && !list->is_null()) {
    return fail("the patch has a list where the resource has a value of type {}", type_name(*list));
  }
  std::vector<Value> items(patch.items().begin(), patch.items().end());
  for (const Value& item : patch.items()) {
    if (holds_anchor(item, is_global)) {
      KEELSON_TRY(const Applies applies, check_global_item(item, list));
      if (applies == Applies::not_at_all) return applies;
    } else if (list != nullptr && holds_anchor(item, is_patch_anchor)) {
      KEELSON_CHECK(expand_item(item, *list, items));
    }
  }
  patch = Value::take_array(items);
  return Applies::yes;
}

Result<Applies> settle(Value& patch, const Value* target) {
  if (patch.is_map()) return settle_map(patch, target != nullptr ? *target : Value());
  if (patch.is_array() && patch.size() > 0 && patch.items().front().is_map()) {
    return settle_list(patch, target);
  }
  return Applies::yes;
}

}  // namespace

std::string_view only_item_named(const Value& item) {
  if (!holds_anchor(item, is_patch_anchor)) return item["name"].as_string();
  const auto conditions = std::ranges::count_if(item.members(), [](const Member& member) {
    return is_condition(parse_anchor(member.name()).kind);
  });
  const std::string_view name = item["(name)"].as_string();
  return conditions == 1 && is_mere_name(name) && !holds_anchor(item, is_global) ? name : "";
}

Result<Value> resolve_patch_anchors(const Value& patch, const Value& resource) {
  Value settled = patch;
  KEELSON_TRY(const Applies applies, settle(settled, &resource));
  if (applies != Applies::yes) return Value::map();
  return changes_of(settled).value_or(Value::map());
}

}  // namespace keelson::policy

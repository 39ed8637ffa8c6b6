#include "keelson/api/strategic_merge.h"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson {
namespace {

constexpr std::string_view kDirective = "$patch";
constexpr std::string_view kRetainKeys = "$retainKeys";
constexpr std::string_view kOrderPrefix = "$setElementOrder/";
constexpr std::string_view kDeletePrefix = "$deleteFromPrimitiveList/";

Result<Value> merge_maps(const Value& object, const Value& patch, Schema schema);

bool is_directive_key(std::string_view key) {
  return key == kRetainKeys || key.starts_with(kOrderPrefix) || key.starts_with(kDeletePrefix);
}

// What a part of the patch adds where there is nothing to merge it with.
Value as_addition(const Value& patch) {
  if (patch.is_array()) {
    std::vector<Value> items;
    for (const Value& item : patch.items()) {
      if (!item.contains(kDirective)) items.push_back(as_addition(item));
    }
    return Value::take_array(items);
  }
  if (!patch.is_map()) return patch;
  std::vector<Member> members;
  for (const auto& [key, value] : patch.members()) {
    if (value.is_null() || value.contains(kDirective) || is_directive_key(key.as_string()))
      continue;
    members.push_back({key, as_addition(value)});
  }
  return Value::take_map(members);
}

// The merge of one list: of maps that `merge_key` tells apart, or else of scalars.
class ListMerge {
 public:
  explicit ListMerge(Schema schema) : schema_(schema), key_(schema.merge_key()) {}

  Result<Value> merge(const Value& list, const Value& patch) const {
    std::vector<Value> changes;
    std::unordered_set<std::string> deleted;
    bool replace = false;
    for (const Value& item : patch.items()) {
      const Value* directive = item.find(kDirective);
      if (directive != nullptr && *directive == "replace") {
        replace = true;
        continue;
      }
      KEELSON_CHECK(check_item(item));
      if (directive == nullptr) {
        changes.push_back(item);
      } else if (*directive == "delete") {
        deleted.insert(identity(item));
      } else {
        return fail("$patch in a list must be \"delete\" or \"replace\"");
      }
    }
    if (replace) return as_addition(patch);
    std::vector<Value> kept;
    for (const Value& item : list.items()) {
      if (!deleted.contains(identity(item))) kept.push_back(item);
    }
    KEELSON_TRY(const std::vector<Value> merged, apply(kept, changes));
    return arrange(merged, changes, kept);
  }

  // Orders a merged list as the API server does. The items that `wanted` names take its order. The
  // others keep theirs, and each goes before the next named item if that is where it was in
  // `before`.
  Value arrange(std::span<const Value> items, std::span<const Value> wanted,
                std::span<const Value> before) const {
    const Positions wanted_at = positions(wanted);
    const Positions before_at = positions(before);
    struct Placed {
      const Value* item;
      std::optional<std::size_t> old_place;
    };
    std::multimap<std::size_t, Placed> named;
    std::multimap<std::size_t, Placed> others;
    for (const Value& item : items) {
      const std::string name = identity(item);
      const Placed placed{&item, position(before_at, name)};
      if (const auto place = position(wanted_at, name)) {
        named.emplace(*place, placed);
      } else {
        others.emplace(placed.old_place.value_or(before.size()), placed);
      }
    }
    std::vector<Value> result;
    auto other = others.begin();
    for (const auto& [place, next] : named) {
      for (; other != others.end() && other->first < next.old_place.value_or(0); ++other) {
        result.push_back(*other->second.item);
      }
      result.push_back(*next.item);
    }
    for (; other != others.end(); ++other) result.push_back(*other->second.item);
    return Value::take_array(result);
  }

  Result<> check_order(const Value& order, const Value& patch) const {
    if (!order.is_array()) return fail("$setElementOrder must be a list");
    for (const Value& item : order.items()) KEELSON_CHECK(check_item(item));
    if (order.size() == 0) return {};
    const Positions order_at = positions(order.items());
    std::size_t next = 0;
    for (const Value& item : patch.items()) {
      if (item.contains(kDirective)) continue;
      const auto place = position(order_at, identity(item));
      if (!place || *place < next) return fail("the list disagrees with its $setElementOrder");
      next = *place + 1;
    }
    return {};
  }

 private:
  using Positions = std::unordered_map<std::string, std::size_t>;

  std::string identity(const Value& item) const {
    return to_json(key_.empty() ? item : item[key_]);
  }

  Positions positions(std::span<const Value> items) const {
    Positions result;
    for (std::size_t index = 0; index < items.size(); ++index) {
      result.emplace(identity(items[index]), index);
    }
    return result;
  }

  static std::optional<std::size_t> position(const Positions& all, const std::string& name) {
    const auto found = all.find(name);
    return found == all.end() ? std::nullopt : std::optional(found->second);
  }

  Result<> check_item(const Value& item) const {
    if (key_.empty() && (item.is_map() || item.is_array())) return fail("items must be scalars");
    if (!key_.empty() && !item.contains(key_)) return fail("an item lacks its merge key {}", key_);
    return {};
  }

  Result<std::vector<Value>> apply(std::span<const Value> list,
                                   std::span<const Value> changes) const {
    std::vector<Value> merged;
    Positions merged_at;
    for (const Value& item : list) {
      const bool is_first = merged_at.emplace(identity(item), merged.size()).second;
      if (is_first || !key_.empty()) merged.push_back(item);
    }
    for (const Value& change : changes) {
      const auto [place, is_new] = merged_at.emplace(identity(change), merged.size());
      if (is_new) {
        merged.push_back(as_addition(change));
      } else if (!key_.empty()) {
        KEELSON_TRY(merged[place->second], merge_maps(merged[place->second], change, schema_));
      }
    }
    return merged;
  }

  Schema schema_;
  std::string_view key_;
};

// Null removes the field.
Result<Value> merge_field(const Value& field, const Value& patch, Schema schema) {
  if (field.kind() != patch.kind())
    return patch.contains(kDirective) ? Value() : as_addition(patch);
  if (patch.is_map() && !schema.replaces_map()) return merge_maps(field, patch, schema);
  if (patch.is_array() && schema.merges_list()) return ListMerge(schema).merge(field, patch);
  return patch;
}

Value without_scalars(const Value& list, const Value& unwanted) {
  std::unordered_set<std::string> names;
  for (const Value& item : unwanted.items()) names.insert(to_json(item));
  std::vector<Value> kept;
  for (const Value& item : list.items()) {
    if (!names.contains(to_json(item))) kept.push_back(item);
  }
  return Value::take_array(kept);
}

using MergedFields = std::map<std::string_view, Value>;

Result<> retain_keys(MergedFields& fields, const Value& patch) {
  const Value* listed = patch.find(kRetainKeys);
  if (listed == nullptr) return {};
  if (!listed->is_array()) return fail("$retainKeys must be a list");
  std::unordered_set<std::string_view> retained;
  for (const Value& key : listed->items()) retained.insert(key.as_string());
  for (const Member& member : patch.members()) {
    if (member.value.is_null() || is_directive_key(member.name())) continue;
    if (!retained.contains(member.name()))
      return fail("$retainKeys lacks {}", quote(member.name()));
  }
  std::erase_if(fields, [&](const auto& field) { return !retained.contains(field.first); });
  return {};
}

// $setElementOrder and $deleteFromPrimitiveList, once the lists themselves are merged.
Result<> apply_list_directives(MergedFields& fields, const Value& object, const Value& patch,
                               Schema schema) {
  for (const auto& [key, argument] : patch.members()) {
    const std::string_view directive = key.as_string();
    if (directive == kRetainKeys || !is_directive_key(directive)) continue;
    const std::string_view name = directive.substr(directive.find('/') + 1);
    const auto field = fields.find(name);
    if (field == fields.end() || !field->second.is_array()) continue;
    if (directive.starts_with(kDeletePrefix)) {
      field->second = without_scalars(field->second, argument);
      continue;
    }
    const ListMerge list(schema.field(name));
    if (auto valid = list.check_order(argument, patch[name]); !valid) {
      return valid.error().within(quote(name));
    }
    field->second = list.arrange(field->second.items(), argument.items(), object[name].items());
  }
  return {};
}

Result<Value> merge_maps(const Value& object, const Value& patch, Schema schema) {
  if (const Value* directive = patch.find(kDirective)) {
    if (*directive == "replace") return patch.without(kDirective);
    if (*directive == "delete") return Value::map();
    return fail("$patch in a map must be \"delete\" or \"replace\"");
  }
  MergedFields fields;
  for (const Member& member : object.members()) {
    fields.emplace_hint(fields.end(), member.name(), member.value);
  }
  KEELSON_CHECK(retain_keys(fields, patch));
  for (const Member& member : patch.members()) {
    const std::string_view name = member.name();
    if (is_directive_key(name)) continue;
    Result<Value> merged = merge_field(object[name], member.value, schema.field(name));
    if (!merged) return merged.error().within(quote(name));
    if (merged->is_null()) {
      fields.erase(name);
    } else {
      fields[name] = *std::move(merged);
    }
  }
  KEELSON_CHECK(apply_list_directives(fields, object, patch, schema));
  std::vector<Member> members;
  members.reserve(fields.size());
  for (auto& [name, value] : fields) members.push_back({name, std::move(value)});
  return Value::take_map(members);
}

}  // namespace

Result<Value> apply_strategic_merge_patch(const Value& object, const Value& patch, Schema schema) {
  if (!patch.is_map()) return fail("a strategic merge patch must be an object");
  return merge_maps(object, patch, schema);
}

}  // namespace keelson

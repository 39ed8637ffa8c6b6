#include "apps/policy/engine/mutate/strategic_merge.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "keelson/api/schema.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/patch.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/mutate/patch_anchors.h"

// Kyverno merges as kustomize does, which differs from the API server in the order of list items,
// in their keys and in its directives.
namespace keelson::policy {
namespace {

constexpr std::string_view kPatchDirective = "$patch";
// Kyverno knows the merge keys of Kubernetes 1.21, and replaces lists that are newer.
constexpr std::array<std::string_view, 4> kListsUnknownToKyverno{
    "hostIPs", "matchConditions", "resourceClaims", "schedulingGates"};

enum class MergeMode : std::uint8_t { merge, replace, remove };

// A null result removes the value.
Result<Value> merge_value(const Value& target, const Value& patch, Schema schema);

Result<MergeMode> merge_mode(const Value& map) {
  const Value* directive = map.find(kPatchDirective);
  if (directive == nullptr || *directive == "merge") return MergeMode::merge;
  if (*directive == "replace") return MergeMode::replace;
  if (*directive == "delete") return MergeMode::remove;
  return fail("unknown patch strategy {}", quote(directive->as_string()));
}

std::string scalar_text(const Value& value) {
  if (value.is_null()) return {};
  return value.is_string() ? std::string(value.as_string()) : to_json(value);
}

// The items of a list that merges. A key may have two parts, as a port's number and protocol.
class KeyedItems {
 public:
  using ItemKey = std::pair<std::string, std::string>;

  KeyedItems(const Value& list, Schema schema) : schema_(schema), fields_(schema.list_keys()) {
    if (fields_.empty() && !schema.merge_key().empty()) fields_.push_back(schema.merge_key());
    items_.assign(list.items().begin(), list.items().end());
  }

  // Patched items come first, in the patch's order. With two-part keys only new ones do.
  Result<Value> merge(std::span<const Value> changes) {
    find_places(changes);
    std::set<ItemKey> seen;
    for (const Value& change : changes) {
      const ItemKey key = key_of(change);
      if (key == ItemKey() && !fields_.empty()) {
        // Kyverno would empty the list here, which loses data, so this is an error.
        if (!items_.empty()) return fail("an item of the patch lacks its key {}", fields_.front());
        front_.push_back(change);
      } else if (seen.insert(key).second && !is_ambiguous(key)) {
        KEELSON_CHECK(apply(key, change));
      }
    }
    front_.reserve(front_.size() + items_.size());
    for (Value& item : items_) {
      if (item.is_null() || (!removed_.empty() && removed_.contains(key_of(item)))) continue;
      front_.push_back(std::move(item));
    }
    return Value::take_array(front_);
  }

 private:
  ItemKey key_of(const Value& item) const {
    if (fields_.empty()) return {scalar_text(item), {}};
    return {scalar_text(item[fields_[0]]), fields_.size() > 1 ? scalar_text(item[fields_[1]]) : ""};
  }

  // Indexes only the items that the changes name, since a foreach merges once for every element.
  void find_places(std::span<const Value> changes) {
    std::set<std::string, std::less<>> named;
    for (const Value& change : changes) {
      ItemKey key = key_of(change);
      stays_in_place_ = stays_in_place_ || !key.second.empty();
      named.insert(std::move(key.first));
    }
    for (std::size_t i = 0; i < items_.size(); ++i) {
      if (fields_.size() == 1) {
        const Value& name = items_[i][fields_.front()];
        if (name.is_string() && !named.contains(name.as_string())) continue;
      }
      ItemKey key = key_of(items_[i]);
      stays_in_place_ = stays_in_place_ || !key.second.empty();
      if (named.contains(key.first)) places_.emplace(std::move(key), i);
    }
  }

  // Kyverno ignores a change to an item when only one of them has the key's second part.
  bool is_ambiguous(const ItemKey& key) const {
    const auto sibling = places_.lower_bound({key.first, {}});
    return sibling != places_.end() && sibling->first.first == key.first &&
           !places_.contains(key) && (key.second.empty() || sibling->first.second.empty());
  }

  Result<> apply(const ItemKey& key, const Value& change) {
    KEELSON_TRY(const MergeMode mode, merge_mode(change));
    const auto place = places_.find(key);
    if (mode == MergeMode::remove) {
      removed_.insert(key);
    } else if (place == places_.end()) {
      KEELSON_TRY(Value added, merge_value({}, change, schema_));
      front_.push_back(std::move(added));
    } else {
      Value& item = items_[place->second];
      // `$patch: replace` has no effect on one item in Kyverno.
      if (mode == MergeMode::merge) {
        KEELSON_TRY(item, merge_value(item, change, schema_));
      }
      if (!stays_in_place_) front_.push_back(std::exchange(item, {}));
    }
    return {};
  }

  Schema schema_;
  std::vector<std::string_view> fields_;
  std::vector<Value> items_;
  std::map<ItemKey, std::size_t> places_;
  bool stays_in_place_ = false;
  std::vector<Value> front_;
  std::set<ItemKey> removed_;
};

Result<Value> merge_list(const Value& target, const Value& patch, Schema schema) {
  MergeMode mode = MergeMode::merge;
  std::vector<Value> changes;
  for (const Value& item : patch.items()) {
    if (item.size() == 1 && item.contains(kPatchDirective)) {
      KEELSON_TRY(mode, merge_mode(item));
    } else {
      changes.push_back(item);
    }
  }
  if (mode == MergeMode::remove) return Value();
  return KeyedItems(mode == MergeMode::merge ? target : Value(), schema).merge(changes);
}

// An object has its kind's schema wherever it stands, even inside a custom resource.
Schema schema_at(const Value& map, Schema inherited) {
  const std::string_view kind = map["kind"].as_string();
  const std::string_view api_version = map["apiVersion"].as_string();
  if (kind.empty() || find_builtin_kind(api_version, kind) == nullptr) return inherited;
  return Schema::of(api_version, kind);
}

Schema schema_of_member(Schema map, std::string_view name) {
  return std::ranges::count(kListsUnknownToKyverno, name) == 0 ? map.field(name) : Schema();
}

Result<Value> merge_map(const Value& target, const Value& patch, Schema inherited) {
  KEELSON_TRY(const MergeMode mode, merge_mode(patch));
  if (mode == MergeMode::remove) return Value();
  const Value base = mode == MergeMode::merge ? target : Value();
  const Schema schema = schema_at(base, inherited);
  std::vector<Member> members;
  for (const Member& member : base.members()) {
    if (!patch.contains(member.name())) members.push_back(member);
  }
  for (const Member& member : patch.members()) {
    const std::string_view name = member.name();
    if (name == kPatchDirective) continue;
    auto merged = merge_value(base[name], member.value, schema_of_member(schema, name));
    if (!merged) return merged.error().within(quote(name));
    if (!merged->is_null()) members.push_back({member.key, *std::move(merged)});
  }
  return Value::take_map(members);
}

Result<Value> merge_value(const Value& target, const Value& patch, Schema schema) {
  if (patch.is_null()) return Value();
  if (!target.is_null() &&
      (target.is_map() != patch.is_map() || target.is_array() != patch.is_array())) {
    return fail("the patch has a value of type {} where the resource has one of type {}",
                type_name(patch), type_name(target));
  }
  if (patch.is_map()) return merge_map(target, patch, schema);
  if (patch.is_array()) return schema.merges_list() ? merge_list(target, patch, schema) : patch;
  // A field that was a string stays a string, even if the patch has a number or a boolean.
  return target.is_string() && !patch.is_string() ? Value(to_json(patch)) : patch;
}

}  // namespace

bool merges_by_name(const Value& resource, std::span<const std::string_view> path, Schema custom) {
  Schema schema = schema_at(resource, custom);
  for (const std::string_view key : path) schema = schema_of_member(schema, key);
  const std::vector<std::string_view> keys = schema.list_keys();
  return schema.merges_list() &&
         (keys.empty() ? schema.merge_key() == "name" : keys.size() == 1 && keys.front() == "name");
}

Result<Value> patch_strategic_merge(const Value& resource, const Value& patch, Schema custom) {
  if (!patch.is_map()) return fail("patchStrategicMerge must be a map");
  KEELSON_TRY(const Value plain, resolve_patch_anchors(patch, resource));
  if (plain.size() == 0) return resource;
  KEELSON_TRY(Value merged, merge_value(resource, plain, custom));
  if (merged.is_null()) return fail("a patch cannot delete the whole resource");
  return merged;
}

Result<Value> patch_json6902(const Value& resource, const Value& patches) {
  Value operations = patches;
  if (patches.is_string()) {
    KEELSON_TRY(operations, parse_yaml(patches.as_string(), "patchesJson6902"));
  }
  if (operations.is_null()) return resource;
  return apply_json_patch(resource, operations,
                          {.create_parents = true,
                           .ignore_missing_remove = true,
                           .negative_indices = true,
                           .missing_tests_as_null = true});
}

}  // namespace keelson::policy

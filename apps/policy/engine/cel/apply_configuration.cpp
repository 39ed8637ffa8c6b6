#include "apps/policy/engine/cel/apply_configuration.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "keelson/api/schema.h"
#include "keelson/value/json.h"

namespace keelson::policy {
namespace {

// The merge key of each item of a list, as text. In a list with no keys, an item is its own key.
std::vector<std::string> identities_of(const Value& list, Schema schema,
                                       std::span<const std::string_view> keys) {
  std::vector<std::string> identities;
  for (const Value& item : list.items()) {
    std::string identity = keys.empty() ? to_json(item) : "";
    for (const std::string_view key : keys) {
      append_json(identity, item[key].is_null() ? Value(schema.key_default(key)) : item[key]);
      identity += ',';
    }
    identities.push_back(std::move(identity));
  }
  return identities;
}

class ConfigurationMerge {
 public:
  ConfigurationMerge(bool builtin, Atomics atomics) : builtin_(builtin), atomics_(atomics) {}

  Result<Value> merge(const Value& live, const Value& patch, Schema schema) {
    if (patch.is_array()) return merge_list(live, patch, schema);
    if (!patch.is_map()) return patch;
    if (schema.is_atomic_map()) return replace(patch);
    std::vector<Member> members(live.members().begin(), live.members().end());
    const std::size_t length = path_.size();
    for (const Member& member : patch.members()) {
      if (member.value.is_null()) continue;
      path_.append(".").append(member.name());
      KEELSON_TRY(Value merged,
                  merge(live[member.name()], member.value, schema.field(member.name())));
      path_.resize(length);
      members.push_back({member.key, std::move(merged)});
    }
    return Value::take_map(members);
  }

 private:
  Result<Value> replace(const Value& patch) const {
    if (atomics_ == Atomics::replace) return patch;
    return fail("may not mutate atomic arrays, maps or structs: {}", path_);
  }

  Result<Value> merge_list(const Value& live, const Value& patch, Schema schema) {
    if (schema.list_type() != Schema::ListType::atomic) {
      return merge_items(live, patch, schema, schema.list_keys());
    }
    if (builtin_) return replace(patch);
    const auto is_named = [](const Value& item) { return item["name"].is_string(); };
    if (std::ranges::all_of(live.items(), is_named) &&
        std::ranges::all_of(patch.items(), is_named)) {
      return merge_items(live, patch, schema, {"name"});
    }
    const std::vector<std::string> wanted = identities_of(patch, schema, {});
    const std::unordered_set<std::string_view> kept(wanted.begin(), wanted.end());
    const auto is_kept = [&](const std::string& item) { return kept.contains(item); };
    if (std::ranges::all_of(identities_of(live, schema, {}), is_kept)) return patch;
    return fail("cannot tell how the list {} of a custom resource merges: use a JSON patch", path_);
  }

  // The patch's items keep their order. A new item goes just before the next item of the patch that
  // the list already has, or else at the end.
  Result<Value> merge_items(const Value& live, const Value& patch, Schema schema,
                            const std::vector<std::string_view>& keys) {
    const std::vector<std::string> had = identities_of(live, schema, keys);
    const std::vector<std::string> wanted = identities_of(patch, schema, keys);
    const std::unordered_set<std::string_view> patched(wanted.begin(), wanted.end());
    if (patched.size() != wanted.size()) return fail("{} has two items with one key", path_);
    std::unordered_map<std::string_view, std::size_t> positions;
    for (std::size_t i = 0; i < had.size(); ++i) positions.emplace(had[i], i);
    // Where in the live list each item of the patch goes.
    std::vector<std::size_t> anchors(wanted.size() + 1, had.size());
    for (std::size_t i = wanted.size(); i-- > 0;) {
      const auto found = positions.find(wanted[i]);
      anchors[i] = found == positions.end() ? anchors[i + 1] : found->second;
    }
    std::vector<Value> items;
    std::size_t next = 0;
    for (std::size_t i = 0; i < anchors.size(); ++i) {
      for (; next < anchors[i]; ++next) {
        if (!patched.contains(had[next])) items.push_back(live[next]);
      }
      if (i == wanted.size()) break;
      KEELSON_TRY(Value item, merge_item(positions.contains(wanted[i]) ? live[anchors[i]] : Value(),
                                         patch[i], schema, keys));
      items.push_back(std::move(item));
    }
    return Value::take_array(items);
  }

  Result<Value> merge_item(const Value& live, const Value& patch, Schema schema,
                           const std::vector<std::string_view>& keys) {
    for (const std::string_view key : keys) {
      if (patch[key].is_null() && schema.key_default(key).empty() && keys.size() == 1) {
        return fail("an item of {} lacks its key {}", path_, key);
      }
    }
    return merge(live, patch, schema);
  }

  const bool builtin_;
  const Atomics atomics_;
  std::string path_;
};

}  // namespace

Result<Value> apply_configuration(const Value& object, const Value& patch, Atomics atomics) {
  if (!patch.is_map()) return fail("the expression must give an Object");
  const std::string_view api_version = object["apiVersion"].as_string();
  const std::string_view kind = object["kind"].as_string();
  const bool builtin = find_builtin_kind(api_version, kind) != nullptr;
  return ConfigurationMerge(builtin, atomics)
      .merge(object, patch.without("apiVersion").without("kind"),
             builtin ? Schema::of(api_version, kind) : Schema::of_any_object());
}

}  // namespace keelson::policy

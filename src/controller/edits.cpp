#include "src/controller/edits.h"

#include <algorithm>

#include "keelson/api/schema.h"
#include "keelson/base/text.h"
#include "keelson/value/patch.h"

namespace keelson::controller {
namespace {

using FieldPath = std::vector<std::string_view>;

bool is_cached_whole(const FieldPath& path, const CacheOptions& options) {
  const bool is_metadata = path.front() == "metadata";
  if (is_metadata && path.size() == 2 && path.back() == "finalizers") return true;
  return !options.projection && (is_metadata || !options.query.metadata_only) &&
         options.fields.covers(path);
}

bool may_drop_under(const Value& patch, const Value& read, const Value& cached,
                    const CacheOptions& options, FieldPath& path) {
  if (patch.is_map()) {
    return std::ranges::any_of(patch.members(), [&](const Member& member) {
      const std::string_view name = member.name();
      path.push_back(name);
      const bool may_drop = may_drop_under(member.value, read[name], cached[name], options, path);
      path.pop_back();
      return may_drop;
    });
  }
  if (!patch.is_array() && !read.is_array() && !read.is_map()) return false;
  // What the cache lacks altogether was read from somewhere that has the whole object.
  if (cached.is_null() && !read.is_null()) return false;
  return !is_cached_whole(path, options);
}

// Merges three versions of one object: as it was read, as it is wanted, and as it really is.
class ThreeWayMerge {
 public:
  // `is_rewritten` says that an earlier write of the plan has changed the object since it was read.
  explicit ThreeWayMerge(bool is_rewritten) : is_rewritten_(is_rewritten) {}

  // A null stands for a field that is missing.
  Result<Value> merge(const Value& read, const Value& wanted, const Value& whole, Schema schema) {
    if (read == wanted || whole == wanted) return whole;
    if (read == whole || whole.size() == 0) return wanted;
    if (whole.is_map() && (wanted.is_map() || wanted.is_null()))
      return merge_maps(read, wanted, whole, schema);
    if (whole.is_array() && (wanted.is_array() || wanted.is_null()))
      return merge_lists(read, wanted, whole, schema);
    return refusal();
  }

 private:
  Result<Value> merge_maps(const Value& read, const Value& wanted, const Value& whole,
                           Schema schema) {
    Value result = whole;
    for (const Value* side : {&read, &wanted}) {
      for (const Member& member : side->members()) {
        const std::string_view name = member.name();
        if (read[name] == wanted[name] || (side == &wanted && read.contains(name))) continue;
        path_.emplace_back(name);
        KEELSON_TRY(Value merged, merge(read[name], wanted[name], whole[name], schema.field(name)));
        path_.pop_back();
        result = merged.is_null() ? result.without(name) : result.with(name, std::move(merged));
      }
    }
    return wanted.is_null() && result.size() == 0 ? Value() : result;
  }

  Result<Value> merge_lists(const Value& read, const Value& wanted, const Value& whole,
                            Schema schema) {
    std::vector<std::string_view> keys = schema.list_keys();
    if (keys.empty() && !schema.merge_key().empty()) keys = {schema.merge_key()};
    // Custom resources have no schema here, but their conditions follow the convention.
    if (keys.empty() && path_.back() == "conditions") keys = {"type"};
    if (keys.empty() && !schema.merges_list() && schema.list_type() != Schema::ListType::set)
      return refusal();
    const auto find = [&](const Value& list, const Value& item) -> const Value* {
      const auto found = std::ranges::find_if(list.items(), [&](const Value& other) {
        return keys.empty()
                   ? other == item
                   : std::ranges::all_of(keys, [&](auto key) { return other[key] == item[key]; });
      });
      return found != list.items().end() ? &*found : nullptr;
    };
    const auto is_in_whole = [&](const Value& item) { return find(whole, item) != nullptr; };
    for (const Value& item : read.items()) {
      // An item that was cached without its key would be taken for a new one. One that has its key
      // can only be missing because an earlier write of the plan removed it.
      const bool has_key = std::ranges::all_of(keys, [&](auto key) { return item.contains(key); });
      if (!is_in_whole(item) && !(has_key && is_rewritten_)) return refusal();
    }

    std::vector<Value> items;
    for (const Value& item : whole.items()) {
      const Value* was = find(read, item);
      const Value* is = find(wanted, item);
      // Of two items with one key, such as a repeated variable in `env`, either may be meant.
      if (!keys.empty() && (was != nullptr || is != nullptr) && find(whole, item) != &item)
        return refusal();
      if (is == nullptr && was != nullptr) continue;
      KEELSON_TRY(items.emplace_back(),
                  is != nullptr ? merge(was != nullptr ? *was : Value(), *is, item, schema)
                                : Result<Value>(item));
    }
    std::ranges::copy_if(wanted.items(), std::back_inserter(items), [&](const Value& item) {
      return !is_in_whole(item) && find(read, item) == nullptr;
    });
    return items.empty() && wanted.is_null() ? Value() : Value::take_array(items);
  }

  Error refusal() const {
    return fail(
        "the edit would replace all of {}, which was not read whole: add it "
        "to the cache's fields, or edit what View::whole() gives",
        quote(join(path_, ".")));
  }

  bool is_rewritten_;
  std::vector<std::string> path_;
};

}  // namespace

bool may_drop_unread(const Value& patch, const Object& read, const Object& cached,
                     const CacheOptions& options) {
  FieldPath path;
  return may_drop_under(patch, read.value(), cached.value(), options, path);
}

Result<Object> edit_whole(const Object& read, const Value& patch, const Object& whole) {
  const Schema schema = find_builtin_kind(whole.api_version(), whole.kind()) != nullptr
                            ? Schema::of(whole.api_version(), whole.kind())
                            : Schema::of_any_object();
  KEELSON_TRY(Value edited, ThreeWayMerge(whole.resource_version() != read.resource_version())
                                .merge(read.value(), apply_merge_patch(read.value(), patch),
                                       whole.value(), schema));
  return Object(std::move(edited));
}

}  // namespace keelson::controller

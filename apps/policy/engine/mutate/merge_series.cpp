#include "apps/policy/engine/mutate/merge_series.h"

#include <algorithm>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/policy/engine/mutate/patch_anchors.h"
#include "apps/policy/engine/mutate/strategic_merge.h"
#include "apps/policy/engine/pattern/anchor.h"

namespace keelson::policy {
namespace {

// A shorter series is not worth taking the resource apart for.
constexpr std::size_t kMinSeries = 8;

using KeyPath = std::span<const std::string_view>;

const Value& value_at(const Value& root, KeyPath path) {
  return path.empty() ? root : value_at(root[path.front()], path.subspan(1));
}

Value with_value_at(const Value& root, KeyPath path, const Value& value) {
  if (path.empty()) return value;
  return root.with(path.front(), with_value_at(root[path.front()], path.subspan(1), value));
}

// The keys that lead to the one map or list outside of which the patches change nothing.
std::vector<std::string_view> shared_path(std::span<const Value> patches) {
  std::vector<std::string_view> path;
  for (const Value* first = &patches.front(); first->is_map() && first->size() == 1;) {
    const Member& only = first->members().front();
    const auto goes_on = [&](const Value& patch) {
      const Value& map = value_at(patch, path);
      return map.size() == 1 && map[only.name()].kind() == only.value.kind();
    };
    if (only.value.size() == 0 || parse_anchor(only.name()).kind != AnchorKind::none ||
        only.name() == "$patch" || !std::ranges::all_of(patches, goes_on)) {
      break;
    }
    path.push_back(only.name());
    first = &only.value;
  }
  return path;
}

// The map that a series changes. One owner.
class OpenMap {
 public:
  static std::optional<OpenMap> open(const Value& map, std::span<const Value> changes) {
    const auto has_directive = [](const Value& change) { return change.contains("$patch"); };
    // A map with a kind may be an object, which has a schema of its own.
    const auto has_kind = [](const Value& one) {
      return one.contains("kind") || one.contains("+(kind)");
    };
    if (!map.is_map() || has_kind(map) || std::ranges::any_of(changes, has_kind) ||
        std::ranges::any_of(changes, has_directive)) {
      return std::nullopt;
    }
    OpenMap opened;
    for (const Member& member : map.members()) opened.members_.emplace(member.name(), member.value);
    return opened;
  }

  Value take(const Value& change) {
    std::vector<Member> taken;
    for (const Member& member : change.members()) {
      // To a patch, some of what parses as an anchor is a plain key.
      for (const std::string_view key : {member.name(), parse_anchor(member.name()).key}) {
        const auto found = members_.find(key);
        if (found == members_.end()) continue;
        taken.push_back({key, std::move(found->second)});
        members_.erase(found);
      }
    }
    return Value::take_map(taken);
  }

  void put_back(const Value& part) {
    for (const Member& member : part.members())
      members_.insert_or_assign(std::string(member.name()), member.value);
  }

  Value whole() const {
    std::vector<Member> members;
    members.reserve(members_.size());
    for (const auto& [key, value] : members_) members.push_back({key, value});
    return Value::take_map(members);
  }

 private:
  std::map<std::string, Value, std::less<>> members_;
};

// The list that a series changes, whose items have different names. One owner.
class OpenList {
 public:
  static std::optional<OpenList> open(const Value& list, std::span<const Value> changes) {
    const auto names_one = [](const Value& change) {
      return change.size() == 1 && !only_item_named(change.items().front()).empty();
    };
    if (!list.is_array() || !std::ranges::all_of(changes, names_one)) return std::nullopt;
    OpenList opened;
    for (const Value& item : list.items()) {
      const std::string_view name = item["name"].as_string();
      const auto place = opened.items_.insert(opened.items_.end(), item);
      if (name.empty() || !opened.places_.emplace(name, place).second) return std::nullopt;
    }
    return opened;
  }

  // The first item comes too. Anchors may read it, and it shows whether the other has moved.
  Value take(const Value& change) {
    name_ = only_item_named(change.items().front());
    std::vector<Value> taken;
    if (!items_.empty()) taken.push_back(items_.front());
    const auto found = places_.find(name_);
    if (found != places_.end() && found->second != items_.begin()) taken.push_back(*found->second);
    return Value::take_array(taken);
  }

  void put_back(const Value& part) {
    const auto is_named = [&](const Value& item) { return item["name"].as_string() == name_; };
    const auto items = part.items();
    const auto changed = std::ranges::find_if(items, is_named);
    if (const auto found = places_.find(name_); found != places_.end()) {
      if (changed != items.end() && changed != items.begin()) {
        *found->second = *changed;
        return;
      }
      items_.erase(found->second);
      places_.erase(found);
    }
    if (changed != items.end()) places_.emplace(name_, items_.insert(items_.begin(), *changed));
  }

  Value whole() const { return Value::array(std::vector<Value>(items_.begin(), items_.end())); }

 private:
  std::list<Value> items_;
  std::map<std::string, std::list<Value>::iterator, std::less<>> places_;
  // What the last change names.
  std::string name_;
};

// Nothing when the series cannot be taken part by part.
template <class Open>
std::optional<Result<Value>> merge_parts(const Value& resource, std::span<const Value> patches,
                                         KeyPath path, Schema custom, const CountBytes& count) {
  std::vector<Value> changes;
  for (const Value& patch : patches) changes.push_back(value_at(patch, path));
  std::optional<Open> open = Open::open(value_at(resource, path), changes);
  if (!open) return std::nullopt;
  const Value bare =
      Value::map({{"apiVersion", resource["apiVersion"]}, {"kind", resource["kind"]}});
  const auto merge_all = [&]() -> Result<Value> {
    for (std::size_t i = 0; i < patches.size(); ++i) {
      const Value part = open->take(changes[i]);
      KEELSON_CHECK(count(part.weight()));
      KEELSON_TRY(const Value merged,
                  patch_strategic_merge(with_value_at(bare, path, part), patches[i], custom));
      open->put_back(value_at(merged, path));
    }
    return with_value_at(resource, path, open->whole());
  };
  return merge_all();
}

std::optional<Result<Value>> merge_by_parts(const Value& resource, std::span<const Value> patches,
                                            Schema custom, const CountBytes& count) {
  const std::vector<std::string_view> path = shared_path(patches);
  if (path.empty()) return std::nullopt;
  for (std::size_t depth = 1; depth < path.size(); ++depth) {
    if (value_at(resource, KeyPath(path).first(depth)).contains("kind")) return std::nullopt;
  }
  if (value_at(patches.front(), path).is_map()) {
    return merge_parts<OpenMap>(resource, patches, path, custom, count);
  }
  if (!merges_by_name(resource, path, custom)) return std::nullopt;
  return merge_parts<OpenList>(resource, patches, path, custom, count);
}

}  // namespace

Result<Value> merge_series(Value resource, std::span<const Value> patches, Schema custom,
                           const CountBytes& count) {
  for (std::size_t i = 0; i < patches.size(); ++i) {
    // It tries again after 1, 2, 4... patches, since these may make the map or the list.
    if (patches.size() - i >= kMinSeries && (i & (i - 1)) == 0) {
      if (auto merged = merge_by_parts(resource, patches.subspan(i), custom, count)) {
        return *std::move(merged);
      }
    }
    KEELSON_CHECK(count(resource.weight()));
    KEELSON_TRY(resource, patch_strategic_merge(resource, patches[i], custom));
  }
  return resource;
}

}  // namespace keelson::policy

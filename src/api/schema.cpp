#include "keelson/api/schema.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"

namespace keelson {
namespace {

constexpr std::uint8_t kMerges = 1;
constexpr std::uint8_t kRetainsKeys = 2;
constexpr std::uint8_t kReplaces = 4;
constexpr std::uint8_t kSet = 8;
constexpr std::uint8_t kAtomicMap = 16;

// One field. Only those that merge unusually, and their ancestors, have a row.
struct SchemaRow {
  std::string_view name;
  std::uint16_t first_field = 0;
  std::uint8_t field_count = 0;
  std::uint8_t traits = 0;
  std::string_view merge_key;
  // Separated by commas, each with its default if it has one: "port,protocol=TCP".
  std::string_view list_keys;
};

#include "src/api/schema_tables.inc"

std::vector<std::string_view> comma_list(std::string_view text) {
  return text.empty() ? std::vector<std::string_view>() : split(text, ',');
}

bool is_called(const BuiltinKind& kind, std::string_view name) {
  const auto is_name = [name](std::string_view each) { return equal_ignoring_case(each, name); };
  return is_name(kind.kind) || is_name(kind.plural) ||
         std::ranges::any_of(comma_list(kind.short_names), is_name);
}

// The group and the version of "apps/v1" or "v1".
std::pair<std::string_view, std::string_view> split_api_version(std::string_view api_version) {
  const std::size_t slash = api_version.find('/');
  if (slash == std::string_view::npos) return {{}, api_version};
  return {api_version.substr(0, slash), api_version.substr(slash + 1)};
}

std::string guess_plural(std::string_view kind) {
  std::string name = to_lower(kind);
  if (name.empty() || name.ends_with("endpoints")) return name;
  if (name.ends_with('s')) return name + "es";
  if (name.ends_with('y')) return name.substr(0, name.size() - 1) + "ies";
  return name + "s";
}

}  // namespace

std::vector<BuiltinKind::Subresource> BuiltinKind::subresources() const {
  std::vector<Subresource> result;
  for (const std::string_view entry : comma_list(subresource_list)) {
    const std::size_t equals = entry.find('=');
    const std::size_t slash = entry.rfind('/');
    result.push_back({.name = entry.substr(0, equals),
                      .api_version = entry.substr(equals + 1, slash - equals - 1),
                      .kind = entry.substr(slash + 1)});
  }
  return result;
}

Resource BuiltinKind::resource() const {
  return {std::string(group), std::string(version), std::string(plural), std::string(kind),
          namespaced};
}

std::span<const BuiltinKind> builtin_kinds() { return kBuiltinKinds; }

const BuiltinKind* find_builtin_kind(std::string_view api_version, std::string_view kind) {
  const auto [group, version] = split_api_version(api_version);
  for (const BuiltinKind& each : kBuiltinKinds) {
    if (each.kind == kind && each.group == group && each.version == version) return &each;
  }
  return nullptr;
}

const BuiltinKind* find_builtin_name(std::string_view name) {
  const std::size_t dot = name.find('.');
  for (const BuiltinKind& each : kBuiltinKinds) {
    const bool in_group =
        dot == std::string_view::npos || equal_ignoring_case(each.group, name.substr(dot + 1));
    if (in_group && is_called(each, name.substr(0, dot))) return &each;
  }
  return nullptr;
}

Resource guess_resource(std::string_view api_version, std::string_view kind) {
  if (const BuiltinKind* builtin = find_builtin_kind(api_version, kind)) return builtin->resource();
  const auto [group, version] = split_api_version(api_version);
  return {std::string(group), std::string(version), guess_plural(kind), std::string(kind)};
}

Schema Schema::of(std::string_view api_version, std::string_view kind) {
  const BuiltinKind* builtin = find_builtin_kind(api_version, kind);
  if (builtin == nullptr) return {};
  return Schema(kRootRows[static_cast<std::size_t>(builtin - kBuiltinKinds.data())]);
}

Schema Schema::of_any_object() { return Schema(kAnyObjectRow); }

Schema Schema::field(std::string_view name) const {
  const SchemaRow& row = kSchemaRows[row_];
  for (std::uint16_t index = row.first_field; index < row.first_field + row.field_count; ++index) {
    if (kSchemaRows[index].name == name) return Schema(index);
  }
  return {};
}

bool Schema::merges_list() const { return (kSchemaRows[row_].traits & kMerges) != 0; }
std::string_view Schema::merge_key() const { return kSchemaRows[row_].merge_key; }
bool Schema::retains_keys() const { return (kSchemaRows[row_].traits & kRetainsKeys) != 0; }
bool Schema::replaces_map() const { return (kSchemaRows[row_].traits & kReplaces) != 0; }
bool Schema::is_atomic_map() const { return (kSchemaRows[row_].traits & kAtomicMap) != 0; }

Schema::ListType Schema::list_type() const {
  const SchemaRow& row = kSchemaRows[row_];
  if (!row.list_keys.empty()) return ListType::map;
  return (row.traits & kSet) != 0 ? ListType::set : ListType::atomic;
}

std::vector<std::string_view> Schema::list_keys() const {
  std::vector<std::string_view> keys = comma_list(kSchemaRows[row_].list_keys);
  for (std::string_view& key : keys) key = key.substr(0, key.find('='));
  return keys;
}

std::string_view Schema::key_default(std::string_view key) const {
  for (const std::string_view entry : comma_list(kSchemaRows[row_].list_keys)) {
    const std::size_t equals = entry.find('=');
    if (equals != std::string_view::npos && entry.substr(0, equals) == key) {
      return entry.substr(equals + 1);
    }
  }
  return {};
}

}  // namespace keelson

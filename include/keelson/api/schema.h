#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "keelson/api/resource.h"

// What Kubernetes' built-in kinds look like, without asking a cluster. Constant: any thread.
namespace keelson {

// One version of a built-in kind.
struct BuiltinKind {
  std::string_view group;
  std::string_view version;
  std::string_view kind;
  std::string_view plural;
  bool namespaced = true;
  // Separated by commas: "deploy".
  std::string_view short_names;
  // Separated by commas, each with its own kind: "scale=autoscaling/v1/Scale,status=apps/v1/...".
  std::string_view subresource_list;

  struct Subresource {
    std::string_view name;
    std::string_view api_version;
    std::string_view kind;
  };
  std::vector<Subresource> subresources() const;
  Resource resource() const;
};

// In the API server's order of preference.
std::span<const BuiltinKind> builtin_kinds();
// nullptr for any other kind.
const BuiltinKind* find_builtin_kind(std::string_view api_version, std::string_view kind);
// By kind, plural or short name in any case, with an optional ".group", as kubectl finds it.
const BuiltinKind* find_builtin_name(std::string_view name);
// The resource of a built-in kind. For any other kind it guesses: a namespaced resource, with the
// plural that Kubernetes would derive.
Resource guess_resource(std::string_view api_version, std::string_view kind);

// Says how the value at one place in an object is merged. Walk it with field() as you walk the
// object. With the default Schema, maps merge and lists are replaced. A plain value.
class Schema {
 public:
  enum class ListType : std::uint8_t { atomic, set, map };

  Schema() = default;
  // For a kind that is not built in, this gives the default Schema.
  static Schema of(std::string_view api_version, std::string_view kind);
  // Knows only `metadata`, as for a custom resource.
  static Schema of_any_object();

  // The schema of a map's member. For a list, it is the schema of that member of the list's items.
  Schema field(std::string_view name) const;

  // For strategic merge patches. A list that merges without a key is a set of scalars.
  bool merges_list() const;
  std::string_view merge_key() const;
  bool retains_keys() const;
  bool replaces_map() const;

  // For server-side apply.
  ListType list_type() const;
  std::vector<std::string_view> list_keys() const;
  // The default of one of list_keys(), for an item that leaves it out: "TCP" for a port's protocol.
  // Empty when there is none.
  std::string_view key_default(std::string_view key) const;
  bool is_atomic_map() const;

 private:
  explicit Schema(std::uint16_t row) : row_(row) {}

  std::uint16_t row_ = 0;
};

}  // namespace keelson

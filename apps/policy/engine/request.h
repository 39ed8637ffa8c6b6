#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/api/resource.h"
#include "keelson/value/value.h"

namespace keelson::policy {

enum class Operation : std::uint8_t { create, update, remove, connect };

// "CREATE", "UPDATE", "DELETE" or "CONNECT".
std::string_view operation_name(Operation operation);
std::optional<Operation> parse_operation(std::string_view name);

// The user who made the request. Outside admission there is none, and `match` then ignores subjects
// and roles.
struct Requester {
  // {username, uid, groups, extra}.
  Value user_info;
  // As "namespace:name".
  std::vector<std::string> roles;
  std::vector<std::string> cluster_roles;

  bool is_known() const { return user_info.size() > 0 || !roles.empty() || !cluster_roles.empty(); }
};

// What policies are asked about: an admission request, or an object in a file or a scan.
struct Request {
  Operation operation = Operation::create;
  // Null for a deletion.
  Value object;
  Value old_object;
  // For a subresource, its parent: Pod for pods/exec.
  Resource resource;
  std::string subresource;
  // Empty for a cluster-scoped object.
  std::string ns;
  Requester requester;
  // The other fields of the AdmissionRequest, if there is one: uid, kind, name, dryRun, options...
  Value admission;

  // The object that is matched: the new one, or else the old one.
  const Value& subject() const { return object.is_null() ? old_object : object; }
};

// What `namespaces` and `names` are compared with. A Namespace counts as being in itself, and an
// object that has no name yet goes by its generateName.
struct MatchedNames {
  std::string_view ns;
  std::string_view name;
};
MatchedNames matched_names(const Request& request, const Value& object);

// A request to create `object`, whose resource is guessed from its kind.
Request creation_of(Value object);

}  // namespace keelson::policy

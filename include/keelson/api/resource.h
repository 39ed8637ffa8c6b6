#pragma once

#include <compare>
#include <string>

namespace keelson {

// A kind of object, and where the API server keeps it. A plain value.
struct Resource {
  std::string group;  // Empty for the core group.
  std::string version;
  std::string plural;
  std::string kind;
  bool namespaced = true;

  // "v1" or "apps/v1".
  std::string api_version() const;
  // "secrets" or "deployments.apps".
  std::string qualified_name() const;

  friend auto operator<=>(const Resource&, const Resource&) = default;
};

namespace resources {

const Resource& config_maps();
const Resource& custom_resource_definitions();
const Resource& events();
const Resource& leases();
const Resource& namespaces();
const Resource& nodes();
const Resource& pods();
const Resource& role_bindings();
const Resource& roles();
const Resource& secrets();
const Resource& service_accounts();
const Resource& services();

}  // namespace resources
}  // namespace keelson

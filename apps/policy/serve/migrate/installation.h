#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "keelson/client/api_resources.h"

namespace keelson::policy::serve {

// What a cluster holds of Kyverno. A plain value.
struct Installation {
  // Kyverno's namespace.
  std::string ns;
  ApiResources api;
  // Those in that namespace whose labels say that they are Kyverno's controllers.
  std::vector<Object> deployments;
  // The ConfigMap of settings, and the name that the controllers know it by.
  std::string config_map_name = "kyverno";
  std::optional<Object> config_map;
  // Policies, exceptions and GlobalContextEntries.
  std::vector<Object> documents;
  // RoleBindings and ClusterRoleBindings, of anyone.
  std::vector<Object> bindings;
  std::vector<Object> cluster_roles;
  // Only their metadata.
  std::vector<Object> crds;
  std::size_t update_requests = 0;
};

// The flags of all the controllers, by name and without dashes.
std::map<std::string, std::string> flags_of(const Installation& installation);

// It only gets and lists. Whatever it may not read is an error, since it could hide a difference.
Task<Result<Installation>> read_installation(Client client, std::string ns);

}  // namespace keelson::policy::serve

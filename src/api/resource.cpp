#include "keelson/api/resource.h"

namespace keelson {

std::string Resource::api_version() const {
  return group.empty() ? version : group + "/" + version;
}

std::string Resource::qualified_name() const {
  return group.empty() ? plural : plural + "." + group;
}

namespace resources {

const Resource& config_maps() {
  static const Resource kResource{"", "v1", "configmaps", "ConfigMap"};
  return kResource;
}

const Resource& custom_resource_definitions() {
  static const Resource kResource{"apiextensions.k8s.io", "v1", "customresourcedefinitions",
                                  "CustomResourceDefinition", false};
  return kResource;
}

const Resource& events() {
  static const Resource kResource{"", "v1", "events", "Event"};
  return kResource;
}

const Resource& leases() {
  static const Resource kResource{"coordination.k8s.io", "v1", "leases", "Lease"};
  return kResource;
}

const Resource& namespaces() {
  static const Resource kResource{"", "v1", "namespaces", "Namespace", false};
  return kResource;
}

const Resource& nodes() {
  static const Resource kResource{"", "v1", "nodes", "Node", false};
  return kResource;
}

const Resource& pods() {
  static const Resource kResource{"", "v1", "pods", "Pod"};
  return kResource;
}

const Resource& role_bindings() {
  static const Resource kResource{"rbac.authorization.k8s.io", "v1", "rolebindings", "RoleBinding"};
  return kResource;
}

const Resource& roles() {
  static const Resource kResource{"rbac.authorization.k8s.io", "v1", "roles", "Role"};
  return kResource;
}

const Resource& secrets() {
  static const Resource kResource{"", "v1", "secrets", "Secret"};
  return kResource;
}

const Resource& service_accounts() {
  static const Resource kResource{"", "v1", "serviceaccounts", "ServiceAccount"};
  return kResource;
}

const Resource& services() {
  static const Resource kResource{"", "v1", "services", "Service"};
  return kResource;
}

}  // namespace resources
}  // namespace keelson

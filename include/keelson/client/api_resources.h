#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/client/client.h"

namespace keelson {

// One version of a resource, as discovery describes it. A plain value.
struct ApiResource {
  // Such as "list", "watch" or "deletecollection".
  bool supports(std::string_view verb) const;

  friend bool operator==(const ApiResource&, const ApiResource&) = default;

  Resource resource;
  std::vector<std::string> verbs;
  std::vector<std::string> subresources;
};

// All that an API server serves. Runtime::discovery() keeps one current. A plain value.
struct ApiResources {
  // An empty `api_version` is the preferred one. nullptr when there is none.
  const Resource* find(std::string_view api_version, std::string_view kind) const;
  // As find(), with an error that names the kind.
  Result<Resource> require(std::string_view api_version, std::string_view kind) const;

  friend bool operator==(const ApiResources&, const ApiResources&) = default;

  // In the server's order of preference. It is empty until the server has answered.
  std::vector<ApiResource> entries;
  // Such as "metrics.k8s.io/v1beta1" while its server is down. Their resources may be missing from
  // `entries`, so do not take them to be gone.
  std::vector<std::string> failed_group_versions;
};

// It takes two requests, and needs the aggregated discovery of Kubernetes 1.27 or newer.
Task<Result<ApiResources>> discover_resources(Client client);

}  // namespace keelson

#pragma once

#include <string>
#include <string_view>

#include "keelson/api/resource.h"
#include "keelson/base/result.h"

// The paths of the Kubernetes API. Any thread.
//
// The API server decodes a path before it splits it, so escaping cannot protect a part that is "."
// or "..", or that contains "/" or "%". Such a part is an error with the reason "Unsent".
namespace keelson {

// The path of a collection, an object or a subresource, escaped for a request:
//
//   api_path(pods)                            /api/v1/pods (every namespace)
//   api_path(pods, "shop")                    /api/v1/namespaces/shop/pods
//   api_path(pods, "shop", "web", "status")   /api/v1/namespaces/shop/pods/web/status
//
// A cluster-scoped resource ignores `ns`. A namespaced object needs its namespace, and a
// subresource needs a name. Check a name that comes from outside: an empty one gives the
// collection.
Result<std::string> api_path(const Resource& resource, std::string_view ns = {},
                             std::string_view name = {}, std::string_view subresource = {});

// The same without escapes, to compare with the path of a request that has been parsed.
Result<std::string> unescaped_api_path(const Resource& resource, std::string_view ns = {},
                                       std::string_view name = {});

// Where discovery lists the resources of a group's version: "/api/v1" or "/apis/apps/v1".
Result<std::string> group_version_path(std::string_view group, std::string_view version);

}  // namespace keelson

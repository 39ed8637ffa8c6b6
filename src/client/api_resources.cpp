#include "keelson/client/api_resources.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson {
namespace {

constexpr std::string_view kAggregatedDiscovery =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,"
    "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

void add_group_version(ApiResources& all, std::string_view group, const Value& version) {
  const Resource common{.group = std::string(group),
                        .version = std::string(version["version"].as_string())};
  if (version["freshness"].as_string() == "Stale")
    all.failed_group_versions.push_back(common.api_version());
  for (const Value& listed : version["resources"].items()) {
    ApiResource& entry = all.entries.emplace_back(common);
    entry.resource.plural = listed["resource"].as_string();
    entry.resource.kind = listed.at({"responseKind", "kind"}).as_string();
    entry.resource.namespaced = listed["scope"].as_string() == "Namespaced";
    for (const Value& verb : listed["verbs"].items()) entry.verbs.emplace_back(verb.as_string());
    for (const Value& subresource : listed["subresources"].items()) {
      entry.subresources.emplace_back(subresource["subresource"].as_string());
    }
  }
}

}  // namespace

bool ApiResource::supports(std::string_view verb) const {
  return std::ranges::count(verbs, verb) > 0;
}

const Resource* ApiResources::find(std::string_view api_version, std::string_view kind) const {
  const auto found = std::ranges::find_if(entries, [&](const ApiResource& entry) {
    return entry.resource.kind == kind &&
           (api_version.empty() || entry.resource.api_version() == api_version);
  });
  return found != entries.end() ? &found->resource : nullptr;
}

Result<Resource> ApiResources::require(std::string_view api_version, std::string_view kind) const {
  if (const Resource* found = find(api_version, kind)) return *found;
  return fail("the cluster has no kind {}{}", quote(kind),
              api_version.empty() ? "" : " in " + quote(api_version));
}

Task<Result<ApiResources>> discover_resources(Client client) {
  ApiResources all;
  for (const char* root : {"/api", "/apis"}) {
    http::Request request{.target = root};
    request.headers.set("accept", kAggregatedDiscovery);
    const Result<Value> groups = co_await client.call(std::move(request));
    if (!groups) co_return groups.error().within("cannot discover the cluster's resources");
    if ((*groups)["kind"].as_string() != "APIGroupDiscoveryList") {
      co_return fail("the API server lacks aggregated discovery, which came with Kubernetes 1.27");
    }
    for (const Value& group : (*groups)["items"].items()) {
      for (const Value& version : group["versions"].items()) {
        add_group_version(all, group.at({"metadata", "name"}).as_string(), version);
      }
    }
  }
  co_return all;
}

}  // namespace keelson

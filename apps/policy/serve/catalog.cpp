#include "apps/policy/serve/catalog.h"

#include <algorithm>
#include <set>

#include "keelson/base/text.h"
#include "keelson/http/url.h"

namespace keelson::policy::serve {
namespace {

constexpr std::string_view kAggregatedDiscovery =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,"
    "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

Catalog::Entry catalog_entry(const Value& group, const Value& version, const Value& resource) {
  Catalog::Entry entry{
      .resource = {.group = std::string(group.at({"metadata", "name"}).as_string()),
                   .version = std::string(version["version"].as_string()),
                   .plural = std::string(resource["resource"].as_string()),
                   .kind = std::string(resource.at({"responseKind", "kind"}).as_string()),
                   .namespaced = resource["scope"].as_string() == "Namespaced"},
      .is_watchable = std::ranges::count(resource["verbs"].items(), Value("watch")) > 0};
  for (const Value& subresource : resource["subresources"].items()) {
    entry.subresources.emplace_back(subresource["subresource"].as_string());
  }
  return entry;
}

void add_groups(Catalog& catalog, const Value& groups) {
  for (const Value& group : groups.items()) {
    for (const Value& version : group["versions"].items()) {
      for (const Value& resource : version["resources"].items()) {
        catalog.entries.push_back(catalog_entry(group, version, resource));
      }
    }
  }
}

}  // namespace

const Resource* Catalog::find(std::string_view api_version, std::string_view kind) const {
  const auto found = std::ranges::find_if(entries, [&](const Entry& entry) {
    return entry.resource.kind == kind &&
           (api_version.empty() || entry.resource.api_version() == api_version);
  });
  return found != entries.end() ? &found->resource : nullptr;
}

Result<Resource> Catalog::require(std::string_view api_version, std::string_view kind) const {
  if (const Resource* found = find(api_version, kind)) return *found;
  return fail("the cluster has no kind {}{}", quote(kind),
              api_version.empty() ? "" : " in " + quote(api_version));
}

std::vector<Resource> Catalog::watchable(const Interest& interest) const {
  std::vector<Resource> found;
  if (names_every_kind(interest)) return found;
  std::set<std::string> seen;
  for (const Entry& entry : entries) {
    if (entry.is_watchable && interest.covers(entry.resource, "") &&
        seen.insert(entry.resource.qualified_name()).second) {
      found.push_back(entry.resource);
    }
  }
  return found;
}

Task<Result<Catalog>> discover(Client client, Catalog known) {
  Catalog catalog;
  for (const char* root : {"/api", "/apis"}) {
    http::Request request{.target = root};
    request.headers.set("accept", kAggregatedDiscovery);
    const Result<Value> groups = co_await client.call(std::move(request));
    if (!groups) co_return groups.error().within("cannot discover the cluster's resources");
    if ((*groups)["kind"].as_string() != "APIGroupDiscoveryList") {
      co_return fail("the API server lacks aggregated discovery, which came with Kubernetes 1.27");
    }
    add_groups(catalog, (*groups)["items"]);
  }
  std::set<std::string> served;
  for (const auto& entry : catalog.entries) served.insert(entry.resource.qualified_name());
  for (auto& entry : known.entries) {
    if (!served.contains(entry.resource.qualified_name())) {
      catalog.entries.push_back(std::move(entry));
    }
  }
  co_return catalog;
}

std::string path_of(const Resource& resource, std::string_view ns, std::string_view name) {
  std::string path = (resource.group.empty() ? "/api/" : "/apis/") + resource.api_version();
  if (resource.namespaced && !ns.empty()) path += "/namespaces/" + http::escape(ns);
  path += "/" + resource.plural;
  return name.empty() ? path : path + "/" + http::escape(name);
}

}  // namespace keelson::policy::serve

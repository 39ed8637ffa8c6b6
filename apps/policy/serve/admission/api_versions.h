#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "keelson/client/api_resources.h"
#include "keelson/server/webhook.h"

#include "apps/policy/engine/policy.h"

// A rule that names one version of a resource also judges the requests made in its other versions.
//
// The API server converts a request only for a webhook that does not list the request's own
// version. Rules share webhooks, so one that names `autoscaling/v1` would keep `v1` requests from
// being converted for another that names `autoscaling/v2`. Where rules differ like this, the shared
// webhook takes every version as it comes, and a further one for each version asks for conversions.
namespace keelson::policy::serve {

// What those further webhooks add to the path of the shared one.
inline constexpr std::string_view kConvertedPath = "/converted";

// Gathers the versions that the rules of one webhook name. `api` must outlive it.
class VersionCoverage {
 public:
  explicit VersionCoverage(const ApiResources& api);

  void add(const Rule& rule);
  // The shared webhook, followed by those that ask for conversions.
  std::vector<Webhook> complete(Webhook shared) const;

 private:
  using Versions = std::vector<const ApiResource*>;

  // Of each resource that is served in more than one.
  std::vector<Versions> served_;
  // The different lists that rules have, by the index in served_, subresource and operation.
  std::map<std::tuple<std::size_t, std::string, Operation>, std::set<Versions>> named_;
};

// Whether the rule judges this request, which came to a webhook that asks for conversions. That is
// so for only one of those webhooks, and only when the shared one's request did not match the rule.
bool awaits_conversion(const ApiResources& api, const Rule& rule, const Request& request);

}  // namespace keelson::policy::serve

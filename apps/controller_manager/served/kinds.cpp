#include "apps/controller_manager/served/kinds.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::controller_manager {

ServedKinds ServedKinds::from(std::shared_ptr<const ApiResources> discovered) {
  ServedKinds kinds{.discovered = std::move(discovered)};
  std::map<std::string, ServedKind> preferred;
  for (const ApiResource& entry : kinds.discovered->entries) {
    const Resource& resource = entry.resource;
    const bool is_event = resource.plural == "events" &&
                          (resource.group.empty() || resource.group == "events.k8s.io");
    // The two groups serve the same Events, so those of the core group stand for both.
    const bool is_deletable =
        entry.supports("list") && entry.supports("delete") && (!is_event || resource.group.empty());
    const bool is_worth_caching =
        !entry.supports("deletecollection") || (entry.supports("watch") && !is_event);
    const auto [at, is_first] = preferred.try_emplace(
        resource.qualified_name(),
        ServedKind{.resource = resource,
                   .is_cached = is_deletable && is_worth_caching,
                   .is_failing = std::ranges::count(kinds.discovered->failed_group_versions,
                                                    resource.api_version()) > 0});
    if (is_first && is_deletable) kinds.deletable.push_back(at->second);
    if (!entry.supports("get") && !entry.supports("list")) continue;
    // kube-controller-manager knows a kind in lower case too.
    for (const std::string& name : {resource.kind, to_lower(resource.kind)})
      kinds.owners.emplace(name, std::pair(resource.api_version(), at->second));
  }
  return kinds;
}

const ServedKind* ServedKinds::find(std::string_view qualified_name) const {
  const std::string_view plural = qualified_name.substr(0, qualified_name.find('.'));
  const auto found = std::ranges::find_if(deletable, [&](const ServedKind& each) {
    return each.resource.plural == plural && each.resource.qualified_name() == qualified_name;
  });
  return found != deletable.end() ? &*found : nullptr;
}

const ServedKind* ServedKinds::find(std::string_view api_version, std::string_view kind) const {
  const auto [first, last] = owners.equal_range(kind);
  for (auto at = first; at != last; ++at) {
    if (at->second.first == api_version) return &at->second.second;
  }
  return nullptr;
}

CacheOptions metadata_cache(const Resource& resource) {
  return {.query = {.resource = resource},
          .gates_readiness = false,
          .fields = {"metadata.ownerReferences"}};
}

}  // namespace keelson::controller_manager

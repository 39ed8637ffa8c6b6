#include "apps/proxy/fleet/view/owner_filter.h"

#include <algorithm>

#include "apps/proxy/fleet/table/field_path.h"

namespace keelson::proxy::fleet {
namespace {

Value controller_in(std::string_view json) {
  for (const Value& owner : values_at(json, "metadata.ownerReferences")) {
    if (owner["controller"].as_bool()) return owner;
  }
  return {};
}

}  // namespace

Task<bool> OwnerFilter::matches(std::string_view ns, std::string_view json) {
  return leads_to_match(std::string(ns), controller_in(json));
}

Task<bool> OwnerFilter::leads_to_match(std::string ns, Value reference) {
  const auto [verdict, is_new] = verdicts_.try_emplace(std::string(reference["uid"].as_string()));
  if (!is_new) co_return verdict->second;
  const Search::Controller& wanted = request_->search.controller;
  for (std::size_t level = 0; level < wanted.seniority && !reference.is_null(); ++level) {
    const std::optional<Resource> resource = resource_of(reference);
    if (!resource || !co_await may_list(*resource)) co_return false;
    const std::shared_ptr<Cacher> cacher = member_->cacher_of(*resource);
    const Key key(resource->namespaced ? ns : "", reference["name"].as_string());
    const EntryPtr owner = cacher ? cacher->snapshot()->contents.find(key) : nullptr;
    if (!owner) co_return false;
    std::string json;
    owner->append_to(json, cacher->layout(), {});
    if (std::ranges::count(values_at(json, "metadata.uid"), reference["uid"]) == 0) co_return false;
    reference = controller_in(json);
  }
  if (reference.is_null() || (!wanted.uid.empty() && reference["uid"] != wanted.uid) ||
      (!wanted.name.empty() && reference["name"] != wanted.name)) {
    co_return false;
  }
  const std::optional<Resource> resource =
      wanted.resource.empty() ? std::nullopt : resource_of(reference);
  verdict->second =
      wanted.resource.empty() || (resource && resource->qualified_name() == wanted.resource);
  co_return verdict->second;
}

std::optional<Resource> OwnerFilter::resource_of(const Value& reference) {
  const std::string_view api_version = reference["apiVersion"].as_string();
  const std::string_view group =
      api_version.contains('/') ? api_version.substr(0, api_version.find('/')) : "";
  for (const Resource& resource : member_->cached_resources()) {
    if (resource.group == group && reference["kind"] == resource.kind) return resource;
  }
  unread_kinds_.emplace(reference["kind"].as_string());
  return std::nullopt;
}

Task<bool> OwnerFilter::may_list(Resource resource) {
  if (const auto known = rights_.find(resource); known != rights_.end()) co_return known->second;
  AccessRequest access_request = request_->access_request;
  access_request.asked = {.verb = "list",
                          .is_resource = true,
                          .group = resource.group,
                          .version = resource.version,
                          .ns = resource.namespaced ? request_->read.ns : "",
                          .resource = resource.plural};
  const bool is_allowed = (co_await member_->authorize(std::move(access_request))).is_allowed();
  if (!is_allowed) unread_kinds_.insert(resource.kind);
  rights_.emplace(std::move(resource), is_allowed);
  co_return is_allowed;
}

}  // namespace keelson::proxy::fleet

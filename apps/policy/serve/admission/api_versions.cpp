#include "apps/policy/serve/admission/api_versions.h"

#include <algorithm>

#include "apps/policy/serve/admission/webhooks.h"

namespace keelson::policy::serve {
namespace {

// The same for all the versions in which the API server shows one set of objects.
std::pair<std::string_view, std::string_view> storage_of(const Resource& resource) {
  return {resource.group == "events.k8s.io" ? std::string_view() : resource.group, resource.plural};
}

bool is_reviewed_by(const Rule& rule, const Resource& resource, std::string_view subresource,
                    Operation operation) {
  return std::ranges::any_of(rule.traits().interests, [&](const Interest& interest) {
    return interest.covers(resource, subresource) &&
           std::ranges::count(reviewed_operations(rule, interest), operation) > 0;
  });
}

Value rule_for_version(const ApiResource& entry, const std::string& subresource,
                       Operation operation) {
  const Resource& resource = entry.resource;
  return webhook_rule(resource.group, resource.version,
                      subresource.empty() ? resource.plural : resource.plural + "/" + subresource,
                      Value::array({operation_name(operation)}));
}

}  // namespace

VersionCoverage::VersionCoverage(const ApiResources& api) {
  std::map<std::pair<std::string_view, std::string_view>, Versions> all;
  for (const ApiResource& entry : api.entries) all[storage_of(entry.resource)].push_back(&entry);
  for (auto& [storage, versions] : all) {
    if (versions.size() > 1) served_.push_back(std::move(versions));
  }
}

void VersionCoverage::add(const Rule& rule) {
  for (std::size_t index = 0; index < served_.size(); ++index) {
    std::set<std::string> subresources = {""};
    for (const ApiResource* entry : served_[index])
      subresources.insert(entry->subresources.begin(), entry->subresources.end());
    for (const std::string& subresource : subresources) {
      for (const Operation operation :
           {Operation::create, Operation::update, Operation::remove, Operation::connect}) {
        Versions named = served_[index];
        std::erase_if(named, [&](const ApiResource* entry) {
          return !is_reviewed_by(rule, entry->resource, subresource, operation);
        });
        if (!named.empty()) named_[{index, subresource, operation}].insert(std::move(named));
      }
    }
  }
}

std::vector<Webhook> VersionCoverage::complete(Webhook shared) const {
  const std::span<const Value> listed = shared.fields["rules"].items();
  std::vector<Value> rules(listed.begin(), listed.end());
  // By "version.group".
  std::map<std::string, std::vector<Value>> conversions;
  for (const auto& [key, lists] : named_) {
    if (lists.size() == 1) continue;
    const auto& [index, subresource, operation] = key;
    for (const ApiResource* entry : served_[index])
      rules.push_back(rule_for_version(*entry, subresource, operation));
    for (const Versions& named : lists) {
      if (named == served_[index]) continue;
      const Resource& first = named.front()->resource;
      conversions[first.version + "." + (first.group.empty() ? "core" : first.group)].push_back(
          rule_for_version(*named.front(), subresource, operation));
    }
  }
  shared.fields = shared.fields.with("rules", Value::take_array(rules));
  std::vector<Webhook> webhooks = {shared};
  for (auto& [version, its_rules] : conversions) {
    Webhook& converting = webhooks.emplace_back(shared);
    converting.name += "." + version;
    converting.path += kConvertedPath;
    converting.fields = shared.fields.with("rules", Value::take_array(its_rules));
  }
  return webhooks;
}

bool awaits_conversion(const ApiResources& api, const Rule& rule, const Request& request) {
  const Value& original = request.admission["requestResource"];
  Resource as_sent = request.resource;
  as_sent.group = original["group"].as_string();
  as_sent.version = original["version"].as_string();
  const auto is_named = [&](const Resource& resource) {
    return storage_of(resource) == storage_of(request.resource) &&
           is_reviewed_by(rule, resource, request.subresource, request.operation);
  };
  if (!is_named(request.resource) || is_named(as_sent)) return false;
  const auto first = std::ranges::find_if(api.entries, is_named, &ApiResource::resource);
  return first == api.entries.end() ||
         first->resource.api_version() == request.resource.api_version();
}

}  // namespace keelson::policy::serve

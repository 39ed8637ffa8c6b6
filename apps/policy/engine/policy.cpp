#include "apps/policy/engine/policy.h"

#include <algorithm>

#include "apps/policy/engine/field.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {

bool Interest::covers(const Resource& resource, std::string_view its_subresource) const {
  return wildcard_match(kind, resource.kind) && wildcard_match(plural, resource.plural) &&
         wildcard_match(group, resource.group) && wildcard_match(version, resource.version) &&
         wildcard_match(subresource, its_subresource);
}

bool Policy::has(RuleType type) const {
  return std::ranges::any_of(rules, [&](const auto& rule) { return rule->type() == type; });
}

Result<std::shared_ptr<Policy>> policy_of(const Value& document, bool namespaced) {
  const Field metadata = Field(document)["metadata"];
  auto policy = std::make_shared<Policy>();
  policy->source = document;
  policy->kind = document["kind"].as_string();
  policy->name = metadata["name"].text();
  if (policy->name.empty()) return metadata["name"].fault("is required");
  if (namespaced) policy->ns = metadata["namespace"].text();
  if (namespaced && policy->ns.empty()) policy->ns = "default";
  policy->scored = metadata["annotations"]["policies.kyverno.io/scored"].text() != "false";
  return policy;
}

std::string Exception::key() const {
  const std::string_view ns = source_.at({"metadata", "namespace"}).as_string();
  return ns.empty() ? std::string(name()) : fmt::format("{}/{}", ns, name());
}

void Exceptions::push_back(std::shared_ptr<const Exception> exception) {
  for (const Exception::Reach& reach : exception->reach()) {
    Names& names = index_[reach.policy][reach.ns];
    names.prefix_lengths.insert(reach.name_prefix.size());
    names.by_prefix[reach.name_prefix].push_back(all_.size());
  }
  all_.push_back(std::move(exception));
}

void Exceptions::Names::find(std::string_view name, std::vector<std::size_t>& found) const {
  for (const std::size_t length : prefix_lengths) {
    if (length > name.size()) break;
    const auto entry = by_prefix.find(name.substr(0, length));
    if (entry != by_prefix.end()) std::ranges::copy(entry->second, std::back_inserter(found));
  }
}

std::vector<const Exception*> Exceptions::reaching(const Policy& policy,
                                                   const Request& request) const {
  const auto visit_own_and_any = [](const auto& map, std::string_view key, const auto& visit) {
    for (const std::string_view wanted : {key, std::string_view()}) {
      if (const auto entry = map.find(wanted); entry != map.end()) visit(entry->second);
    }
  };
  const auto [ns, name] = matched_names(request, request.subject());
  std::vector<std::size_t> indices;
  visit_own_and_any(index_, policy.name, [&](const ByText<Names>& by_namespace) {
    visit_own_and_any(by_namespace, ns, [&](const Names& names) { names.find(name, indices); });
  });
  std::ranges::sort(indices);
  indices.erase(std::ranges::unique(indices).begin(), indices.end());
  std::vector<const Exception*> found;
  found.reserve(indices.size());
  for (const std::size_t index : indices) found.push_back(all_[index].get());
  return found;
}

}  // namespace keelson::policy

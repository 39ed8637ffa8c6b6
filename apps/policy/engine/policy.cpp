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

}  // namespace keelson::policy

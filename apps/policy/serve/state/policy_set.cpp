#include "apps/policy/serve/state/policy_set.h"

#include <algorithm>
#include <set>

#include "apps/policy/engine/compile/compile.h"

namespace keelson::policy::serve {

bool mentions(const Value& source, std::initializer_list<std::string_view> texts,
              std::initializer_list<std::string_view> keys) {
  const auto is_inside = [&](const Value& inner) { return mentions(inner, texts, keys); };
  return std::ranges::any_of(texts, [&](auto text) { return source.as_string().contains(text); }) ||
         std::ranges::any_of(keys, [&](auto key) { return source.contains(key); }) ||
         std::ranges::any_of(source.items(), is_inside) ||
         std::ranges::any_of(source.members(), is_inside, &Member::value);
}

const PolicySet::Entry* PolicySet::find(std::string_view uid) const {
  const auto found =
      std::ranges::find_if(entries, [&](const Entry& entry) { return entry.object.uid() == uid; });
  return found != entries.end() ? &*found : nullptr;
}

const PolicySet::Kind* PolicySet::kind_of(const Object& policy) const {
  const auto found = std::ranges::find_if(
      kinds, [&](const Kind& kind) { return kind.resource.kind == policy.kind(); });
  return found != kinds.end() ? &*found : nullptr;
}

bool PolicySet::filters_out(const Policy& policy, const Rule& rule, const Resource& resource,
                            const Key& key, std::string_view subresource) const {
  return is_among(configuration->filtered(resource, subresource, key.ns(), key.name()), policy,
                  rule, resource, subresource);
}

PolicySet::Entry compile_entry(const Object& policy, bool kyverno_compat) {
  const auto compiled = compile_policy(policy.value(), kyverno_compat);
  if (compiled) return {.object = policy, .policy = *compiled};
  return {.object = policy, .problem = compiled.error().message()};
}

// The spec is compared too, since a restored cluster gives a generation out a second time.
bool has_same_content(const Object& left, const Object& right) {
  return left.uid() == right.uid() && left.annotations() == right.annotations() &&
         left.metadata()["generation"] == right.metadata()["generation"] &&
         left["spec"] == right["spec"] &&
         left.label(kReportsDisabledLabel) == right.label(kReportsDisabledLabel);
}

std::vector<Resource> watchable(const ApiResources& api, const Interest& interest) {
  std::vector<Resource> found;
  if (names_every_kind(interest)) return found;
  std::set<std::string> seen;
  for (const ApiResource& entry : api.entries) {
    // Events are served in two groups, and are the same objects in both.
    const bool is_alias = entry.resource.group == "events.k8s.io";
    if (interest.covers(entry.resource, "") && entry.supports("watch") &&
        seen.insert((is_alias ? resources::events() : entry.resource).qualified_name()).second) {
      found.push_back(entry.resource);
    }
  }
  return found;
}

bool lists(const Interest& interest, Operation operation) {
  return std::ranges::count(interest.operations, operation) > 0;
}

bool acts_later(const Rule& rule) {
  return rule.type() == RuleType::generate || rule.type() == RuleType::mutate_existing;
}

bool is_seen_by_watch(const Rule& rule, const Interest& interest) {
  return interest.subresource.empty() && !names_every_kind(interest) &&
         !rule.traits().reads_requester && !mentions(rule.traits().source, {"oldObject"});
}

bool is_scanned(const Policy& policy, const Rule& rule) {
  // A scan tells whether a mutation of the CEL kinds has yet to be made. Kubernetes' own policies
  // are never reviewed here, so they are scanned even if they ask who the requester is.
  const bool is_of_scanned_type =
      rule.type() == RuleType::validate ||
      (rule.type() == RuleType::verify_images && !policy.is_cel_kind()) ||
      (rule.type() == RuleType::mutate && policy.is_cel_kind());
  return policy.background && is_of_scanned_type &&
         (!rule.traits().reads_requester || policy.kind.ends_with("AdmissionPolicy")) &&
         std::ranges::any_of(rule.traits().interests, [](const Interest& interest) {
           return interest.subresource.empty() && !names_every_kind(interest) &&
                  (interest.operations.empty() || lists(interest, Operation::create));
         });
}

}  // namespace keelson::policy::serve

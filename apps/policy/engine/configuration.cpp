#include "apps/policy/engine/configuration.h"

#include <algorithm>

#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {
namespace {

bool is_autogen(const Policy& policy, const Rule& rule) {
  if (!policy.is_cel_kind()) return rule.name() != rule.traits().origin;
  // These kinds have one rule of each type as written, and autogen's come after it.
  return std::ranges::find(policy.rules, rule.type(), &Rule::type)->get() != &rule;
}

}  // namespace

bool is_among(Filtered filtered, const Policy& policy, const Rule& rule, const Resource& resource,
              std::string_view subresource) {
  if (filtered != Filtered::implicit_rules) return filtered == Filtered::all_rules;
  const auto names_it = [&](const Interest& interest) {
    return interest.covers(resource, subresource) &&
           (!has_wildcard(interest.kind) || !has_wildcard(interest.plural));
  };
  if (is_autogen(policy, rule)) return true;
  // A rule for Pods also covers their ephemeral containers.
  return std::ranges::none_of(rule.traits().interests, names_it) &&
         (subresource != "ephemeralcontainers" || is_among(filtered, policy, rule, resource));
}

bool Configuration::Requesters::matches(const Requester& requester) const {
  const auto is_in = [](const std::vector<std::string>& patterns) {
    return [&](std::string_view name) {
      return std::ranges::any_of(
          patterns, [&](std::string_view pattern) { return wildcard_match(pattern, name); });
    };
  };
  return is_in(usernames)(requester.user_info["username"].as_string()) ||
         std::ranges::any_of(requester.user_info["groups"].items(), is_in(groups),
                             [](const Value& group) { return group.as_string(); }) ||
         std::ranges::any_of(requester.roles, is_in(roles)) ||
         std::ranges::any_of(requester.cluster_roles, is_in(cluster_roles));
}

Filtered Configuration::filtered(const Resource& resource, std::string_view subresource,
                                 std::string_view ns, std::string_view name) const {
  const bool is_namespace = resource.kind == "Namespace" && resource.group.empty();
  const bool is_filtered = std::ranges::any_of(filters, [&](const Filter& filter) {
    return filter.kind.covers(resource, subresource) &&
           ((wildcard_match(filter.ns, ns) && wildcard_match(filter.name, name)) ||
            (is_namespace && wildcard_match(filter.ns, name)));
  });
  if (!is_filtered) return Filtered::no_rules;
  return data.is_null() ? Filtered::implicit_rules : Filtered::all_rules;
}

bool Configuration::tells_success(std::string_view action) const {
  return success_events &&
         (success_event_actions.empty() || std::ranges::count(success_event_actions, action) > 0);
}

}  // namespace keelson::policy

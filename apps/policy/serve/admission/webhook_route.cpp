#include <algorithm>
#include <map>
#include <set>

#include "apps/policy/serve/admission/webhooks.h"

namespace keelson::policy::serve {
namespace {

// The groups. A CEL kind's is its short name, and a policy's own is this prefix and its name.
constexpr std::string_view kOwnGroup = "finegrained-";
constexpr std::string_view kClassicGroup = "classic";
constexpr std::string_view kSharedGroup = "shared";
// With a CEL kind's short name: the policies of the tenants who get no webhooks of their own.
constexpr std::string_view kTenantsGroup = "tenants-";

// All webhooks are in one object, which etcd limits to 1.5 MiB, so tenants get only a share of it.
constexpr std::size_t kBytesForOneTenant = 48U << 10U;
constexpr std::size_t kBytesForAllTenants = 384U << 10U;

// A longer name might not fit into a webhook's.
constexpr std::size_t kMaxOwnWebhookName = 128;

// A Policy gets none, since what one tenant writes must not endanger everyone's configuration.
bool has_own_webhook(const Policy& policy) {
  return policy.kind == "ClusterPolicy" && policy.name.size() <= kMaxOwnWebhookName &&
         policy.source.at({"spec", "webhookConfiguration", "matchConditions"}).size() > 0;
}

std::string_view family_of(const Policy& policy) {
  if (!policy.is_cel_kind()) return kClassicGroup;
  const auto found = std::ranges::find(custom_kinds(), policy.kind, &CustomKind::kind);
  return found != custom_kinds().end() ? found->short_name : kClassicGroup;
}

// With --kyverno-compat, these have a webhook of their own. A dot in the name could make two
// webhooks' names alike.
bool is_fine_grained(const Policy& policy) {
  if (!policy.kind.ends_with("ValidatingPolicy") && !policy.kind.ends_with("MutatingPolicy")) {
    return false;
  }
  const Value& spec = policy.source["spec"];
  return (spec["matchConditions"].size() > 0 || policy.webhook_timeout_seconds > 0 ||
          spec.at({"matchConstraints", "matchPolicy"}).as_string() == "Exact") &&
         policy.ns.size() + policy.name.size() <= kMaxOwnWebhookName && !policy.name.contains('.');
}

// No name has an underscore, so it can set off the kind.
std::string own_group(const Policy& policy) {
  std::string group =
      fmt::format("{}{}{}{}", kOwnGroup, policy.ns, policy.ns.empty() ? "" : ".", policy.name);
  return policy.is_cel_kind() ? fmt::format("{}_{}", group, family_of(policy)) : group;
}

std::string tenants_group(const Policy& policy) {
  return fmt::format("{}{}", kTenantsGroup, family_of(policy));
}

// About what a webhook of its own would take, with its certificate, rules and conditions.
std::size_t own_webhook_bytes(const Policy& policy) {
  std::size_t bytes = 2048;
  for (const auto& rule : policy.rules) {
    bytes += rule->traits().interests.size() * 128;
    for (const Value& condition : rule->traits().source["matchConditions"].items()) {
      bytes += 128 + condition["expression"].as_string().size();
    }
  }
  return bytes;
}

// The namespaces whose policies keep their own webhooks. A namespace is in or out as a whole,
// because the tenants' common webhook runs every such policy in the namespaces that it lists.
std::set<std::string_view> tenants_with_own_webhooks(const PolicySet& policy_set) {
  std::map<std::string_view, std::size_t> bytes;
  for (const PolicySet::Entry& entry : policy_set.entries) {
    if (!entry.policy || entry.policy->ns.empty() || !is_fine_grained(*entry.policy)) continue;
    bytes[entry.policy->ns] += own_webhook_bytes(*entry.policy);
  }
  // This charge keeps the list short enough to go into a match condition.
  constexpr std::size_t kBytesForListing = 512;
  std::set<std::string_view> tenants;
  std::size_t total = 0;
  for (const auto& [ns, wanted] : bytes) {
    if (wanted <= kBytesForOneTenant) tenants.insert(ns);
    total += wanted <= kBytesForOneTenant ? wanted : kBytesForListing;
  }
  if (total > kBytesForAllTenants) tenants.clear();
  return tenants;
}

}  // namespace

std::vector<std::string> webhook_groups(const PolicySet& policy_set, const Settings& settings) {
  const std::set<std::string_view> tenants = tenants_with_own_webhooks(policy_set);
  const bool is_divided = std::ranges::any_of(policy_set.entries, [](const auto& entry) {
    return entry.policy && has_own_webhook(*entry.policy);
  });
  const auto group_of = [&](const Policy& policy) {
    if (has_own_webhook(policy)) return own_group(policy);
    if (!settings.kyverno_compat) return std::string(is_divided ? kSharedGroup : "");
    if (!is_fine_grained(policy)) return std::string(family_of(policy));
    return policy.ns.empty() || tenants.contains(policy.ns) ? own_group(policy)
                                                            : tenants_group(policy);
  };
  std::vector<std::string> groups;
  groups.reserve(policy_set.entries.size());
  for (const PolicySet::Entry& entry : policy_set.entries) {
    groups.push_back(entry.policy ? group_of(*entry.policy) : "");
  }
  return groups;
}

bool WebhookRoute::is_own_webhook_of(const Policy& policy) const {
  return policy.kind != "Policy" && group.starts_with(kOwnGroup) && group.contains(policy.name) &&
         group == own_group(policy);
}

bool WebhookRoute::takes_common_conditions() const {
  return group.empty() || group == kSharedGroup || group == kClassicGroup;
}

bool WebhookRoute::serves(const Policy& policy, RuleType type, const Settings& settings) const {
  const WebhookRoute needed = of(policy, type, settings);
  if (needed.mutating != mutating || needed.fail_open != fail_open) return false;
  if (group.empty() || is_own_webhook_of(policy)) return true;
  if (has_own_webhook(policy)) return false;
  if (group.starts_with(kTenantsGroup)) {
    return is_fine_grained(policy) && group == tenants_group(policy);
  }
  return group == kSharedGroup || (group == family_of(policy) && !is_fine_grained(policy));
}

// Denials quote the name, and people's scripts know Kyverno's.
std::string WebhookRoute::name() const {
  const std::string_view verb = mutating ? "mutate" : "validate";
  const std::string_view policy = fail_open ? "ignore" : "fail";
  if (takes_common_conditions()) return fmt::format("{}.kyverno.svc-{}", verb, policy);
  if (const std::size_t kind = group.find('_'); kind != std::string::npos) {
    return fmt::format("{}.validate.kyverno.svc-{}-{}", group.substr(kind + 1), policy,
                       group.substr(0, kind));
  }
  if (group.starts_with(kOwnGroup)) return fmt::format("{}.kyverno.svc-{}-{}", verb, policy, group);
  // Kyverno calls even a MutatingPolicy's webhook "validate", and names are only unique within a
  // configuration.
  return fmt::format("{}.validate.kyverno.svc-{}", group, policy);
}

}  // namespace keelson::policy::serve

#include <algorithm>

#include "apps/policy/serve/admission/webhooks.h"

namespace keelson::policy::serve {
namespace {

// The groups. A CEL kind's is its short name, and a policy's own is this prefix and its name.
constexpr std::string_view kOwnGroup = "finegrained-";
constexpr std::string_view kClassicGroup = "classic";
constexpr std::string_view kSharedGroup = "shared";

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

}  // namespace

std::string webhook_group(const Policy& policy, bool is_divided, const Settings& settings) {
  if (has_own_webhook(policy) || (settings.kyverno_compat && is_fine_grained(policy))) {
    return own_group(policy);
  }
  if (settings.kyverno_compat) return std::string(family_of(policy));
  return std::string(is_divided ? kSharedGroup : "");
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

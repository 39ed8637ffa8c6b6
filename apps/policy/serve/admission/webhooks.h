#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "keelson/server/webhook.h"

#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/state/settings.h"

// Which requests the API server sends, and where. Any thread.
namespace keelson::policy::serve {

// A webhook that reviews resources.
struct WebhookRoute {
  static std::optional<WebhookRoute> at(std::string_view path);
  // Where the policy's rules of this type run. What refuses nothing never fails closed.
  static WebhookRoute of(const Policy& policy, RuleType type, const Settings& settings);

  // An update that changes nothing is not stored, so no watch shows it, yet in Kyverno it is a
  // trigger. With --kyverno-compat, this webhook gets those updates and no others.
  static WebhookRoute of_unchanged() { return {.fail_open = true, .group = "unchanged"}; }

  // Whether the policy's rules of this type run in this webhook's reviews.
  bool serves(const Policy& policy, RuleType type, const Settings& settings) const;
  bool is_own_webhook_of(const Policy& policy) const;
  // Whether it has the match conditions of Kyverno's ConfigMap.
  bool takes_common_conditions() const;
  std::string name() const;
  std::string path() const;

  friend auto operator<=>(const WebhookRoute&, const WebhookRoute&) = default;

  bool mutating = false;
  bool fail_open = false;
  // Which policies it is for; empty for all. A ClusterPolicy with match conditions has a webhook of
  // its own, and with --kyverno-compat so has each CEL kind. The group is in the path, so that a
  // replica leaves no policy out when another with other flags has registered the webhooks.
  std::string group = {};
};

// WebhookRoute::group for each of the set's entries, in their order.
std::vector<std::string> webhook_groups(const PolicySet& policy_set, const Settings& settings);

// Where policies and exceptions are checked as they are written.
inline constexpr std::string_view kPolicyCheckPath = "/policies";

// The operations on which the rule needs a review.
std::vector<Operation> reviewed_operations(const Rule& rule, const Interest& interest);

// Whether the rule learns of these updates from a watch, and so not of those that change nothing.
bool watches_updates(const Rule& rule, const Interest& interest);

// One item of a webhook's `rules`.
Value webhook_rule(std::string_view group, std::string_view version, std::string_view resource,
                   Value operations);

std::vector<Webhook> webhooks_for(const PolicySet& policy_set, const Settings& settings);

}  // namespace keelson::policy::serve

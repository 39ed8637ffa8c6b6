#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "keelson/server/webhook.h"

#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/state/settings.h"

// Which requests the API server sends, and where. Any thread.
namespace keelson::policy::serve {

// One of the four webhooks that review resources.
struct WebhookRoute {
  static std::optional<WebhookRoute> at(std::string_view path);
  // Where the policy's rules of this type run. What refuses nothing never fails closed.
  static WebhookRoute of(const Policy& policy, RuleType type, const Settings& settings);

  std::string path() const;

  friend auto operator<=>(const WebhookRoute&, const WebhookRoute&) = default;

  bool mutating = false;
  bool fail_open = false;
};

// Where policies and exceptions are checked as they are written.
inline constexpr std::string_view kPolicyCheckPath = "/policies";

// The operations on which the rule needs a review.
std::vector<Operation> reviewed_operations(const Rule& rule, const Interest& interest);

// One item of a webhook's `rules`.
Value webhook_rule(std::string_view group, std::string_view version, std::string_view resource,
                   Value operations);

std::vector<Webhook> webhooks_for(const PolicySet& policy_set, const Settings& settings);

}  // namespace keelson::policy::serve

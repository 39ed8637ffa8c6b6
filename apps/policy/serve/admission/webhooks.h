#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "keelson/server/webhook.h"

#include "apps/policy/serve/rulebook.h"
#include "apps/policy/serve/settings.h"

// Which requests the API server sends, and where. Any thread.
namespace keelson::policy::serve {

// One of the four webhooks that review resources.
struct Lane {
  static std::optional<Lane> at(std::string_view path);
  // Where the policy's rules of this type run. What refuses nothing never fails closed.
  static Lane of(const Policy& policy, RuleType type, const Settings& settings);

  std::string path() const;

  friend auto operator<=>(const Lane&, const Lane&) = default;

  bool mutating = false;
  bool fail_open = false;
};

// Where policies and exceptions are checked as they are written.
inline constexpr std::string_view kPolicyCheckPath = "/policies";

// The operations on which the rule needs a review.
std::vector<Operation> reviewed_operations(const Rule& rule, const Interest& interest);

std::vector<Webhook> webhooks_for(const Rulebook& book, const Settings& settings);

}  // namespace keelson::policy::serve

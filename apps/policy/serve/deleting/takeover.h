#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "keelson/client/client.h"
#include "keelson/server/request.h"

#include "apps/policy/serve/state/settings.h"

namespace keelson::policy::serve {

// The ValidatingWebhookConfigurations that Kyverno's cleanup controller keeps while it is
// installed.
inline constexpr std::string_view kCleanupWebhooks = "kyverno-cleanup-validating-webhook-cfg";
inline constexpr std::string_view kTtlWebhooks = "kyverno-ttl-validating-webhook-cfg";

// Fails, with the reason, while some work is to be left to Kyverno's cleanup controller. The two
// have different rights and exemptions, so side by side keelson might delete what Kyverno keeps, or
// mark a run as done that Kyverno has yet to make. With --kyverno-compat, keelson always takes
// over.
Task<Result<>> check_takeover(Client client, const Settings* settings, std::string_view webhooks);

// Who a ServiceAccount is to the authorizers.
inline UserInfo service_account_user(const std::string& ns, std::string_view name) {
  return {
      .name = fmt::format("system:serviceaccount:{}:{}", ns, name),
      .groups = {"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + ns}};
}

// The ServiceAccount of Kyverno's cleanup controller, or nothing once that is uninstalled. It has
// fewer rights than keelson, whose one account does the work of all four controllers.
Task<Result<std::optional<UserInfo>>> find_cleanup_account(Client client, std::string ns);

}  // namespace keelson::policy::serve

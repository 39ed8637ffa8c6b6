#include "apps/policy/serve/deleting/takeover.h"

namespace keelson::policy::serve {

Task<Result<>> check_takeover(Client client, const Settings* settings, std::string_view webhooks) {
  if (settings->kyverno_compat) co_return {};
  const Resource configurations{"admissionregistration.k8s.io", "v1",
                                "validatingwebhookconfigurations", "ValidatingWebhookConfiguration",
                                false};
  const Result<Object> found = co_await client.get(configurations, Key("", webhooks));
  if (found) {
    co_return fail(
        "Kyverno's cleanup controller is installed; to take over from it, delete the "
        "ValidatingWebhookConfiguration {} or give --kyverno-compat",
        webhooks);
  }
  if (found.error().code() == 404) co_return {};
  co_return found.error().within("cannot tell whether Kyverno's cleanup controller is installed");
}

Task<Result<std::optional<UserInfo>>> find_cleanup_account(Client client, std::string ns) {
  const std::string name = "kyverno-cleanup-controller";
  const Result<Object> found = co_await client.get(resources::service_accounts(), Key(ns, name));
  if (found) co_return std::optional(service_account_user(ns, name));
  if (found.error().code() == 404) co_return std::optional<UserInfo>();
  co_return found.error().within("cannot tell whether Kyverno's cleanup controller has an account");
}

}  // namespace keelson::policy::serve

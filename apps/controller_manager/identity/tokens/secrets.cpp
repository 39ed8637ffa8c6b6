#include "apps/controller_manager/identity/tokens/secrets.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/types/core_v1.h"

#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager::identity {

std::vector<CacheOptions> account_token_caches() {
  const FieldSelector by_type({{.field = "type", .value = std::string(kAccountTokenType)}});
  return {{.query = {.resource = resources::secrets(), .fields = by_type},
           .fields = {"metadata.resourceVersion",
                      "metadata.annotations[kubernetes.io/service-account.name]",
                      "metadata.annotations[kubernetes.io/service-account.uid]"},
           .may_widen = true},
          {.query = {.resource = resources::service_accounts()}, .fields = {"secrets"}}};
}

bool names_an_account(const Object& secret) {
  return !secret.annotation(kAccountName).value_or("").empty();
}

std::optional<Object> account_of(const Object& secret, const View& view) {
  std::optional<Object> account = view.get(resources::service_accounts(), secret.ns(),
                                           secret.annotation(kAccountName).value_or(""));
  const std::string_view uid = secret.annotation(kAccountUid).value_or("");
  return account && (uid.empty() || uid == account->uid()) ? account : std::nullopt;
}

bool lists_secret(const Object& account, std::string_view name) {
  return std::ranges::any_of(types::core_v1::ServiceAccount(account).secrets(),
                             [&](auto reference) { return reference.name() == name; });
}

CacheOptions config_map_cache(const Key& key) {
  const FieldSelector by_name({{.field = "metadata.name", .value = std::string(key.name())}});
  return {.query = {.resource = resources::config_maps(),
                    .ns = std::string(key.ns()),
                    .fields = by_name},
          .fields = {"metadata.resourceVersion"},
          .may_widen = true};
}

std::string data_of(const Object& secret, std::string_view key) {
  return decode_base64(types::core_v1::Secret(secret).data()[key].as_string()).value_or("");
}

std::optional<Timestamp> any_time_in(std::string text) {
  // This is a leap year, so any date exists in it.
  if (parse_integer(text.substr(0, 4)) > 2252) text.replace(0, 4, "2252");
  return time_in(text);
}

}  // namespace keelson::controller_manager::identity

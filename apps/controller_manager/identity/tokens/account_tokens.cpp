#include "apps/controller_manager/identity/tokens/account_tokens.h"

#include "keelson/api/names.h"
#include "keelson/base/text.h"
#include "keelson/types/core_v1.h"

#include "apps/controller_manager/identity/tokens/secrets.h"

namespace keelson::controller_manager::identity {
namespace {

struct TokenSettings {
  TokenSigner signer;
  std::string root_ca;
};

Value legacy_claims(const Object& secret, const Object& account) {
  return Value::map(
      {{"iss", "kubernetes/serviceaccount"},
       {"sub", fmt::format("system:serviceaccount:{}:{}", account.ns(), account.name())},
       {"kubernetes.io/serviceaccount/namespace", account.ns()},
       {"kubernetes.io/serviceaccount/secret.name", secret.name()},
       {"kubernetes.io/serviceaccount/service-account.name", account.name()},
       {"kubernetes.io/serviceaccount/service-account.uid", account.uid()}});
}

Result<Object> filled(const Object& secret, const Object& account, const TokenSettings& settings) {
  Object wanted = secret;
  const auto set = [&](std::string_view key, std::string_view text) {
    wanted = wanted.with({"data", key}, encode_base64(text));
  };
  if (!settings.root_ca.empty()) set("ca.crt", settings.root_ca);
  if (data_of(secret, "namespace").empty()) set("namespace", secret.ns());
  if (data_of(secret, "token").empty()) {
    KEELSON_TRY(const std::string token, settings.signer.sign(legacy_claims(secret, account)));
    set("token", token);
  }
  return wanted == secret ? secret : wanted.with_annotation(kAccountUid, account.uid());
}

// `gone` is the remembered metadata of a token Secret that no longer exists.
Plan drop_reference(const Object& gone, const View& view) {
  const std::optional<Object> account = account_of(gone, view);
  if (!account || !lists_secret(*account, gone.name())) return {};
  std::vector<Value> kept;
  for (const auto reference : types::core_v1::ServiceAccount(*account).secrets()) {
    if (reference.name() != gone.name()) kept.push_back(reference.value());
  }
  return Plan()
      .require_absent(resources::secrets(), gone.key(), gone.uid())
      .replace(*account, kept.empty() ? account->without({"secrets"})
                                      : account->with({"secrets"}, Value::take_array(kept)));
}

Plan delete_orphan(const Object& secret) {
  if (secret.is_deleting()) return {};
  const std::string_view name = secret.annotation(kAccountName).value_or("");
  if (!is_path_segment(name)) {
    return Plan().warn(secret, "InvalidServiceAccount",
                       fmt::format("no ServiceAccount can have the name {}", quote(name)));
  }
  return Plan()
      .require_absent(resources::service_accounts(), Key(secret.ns(), name),
                      secret.annotation(kAccountUid).value_or(""))
      .remove(secret);
}

// A key remembers the cached metadata of its Secret once that is complete, so that each version is
// fetched once, and so that the account is known when the Secret has gone.
Result<Plan> reconcile_account_token(const Key& key, View& view, const TokenSettings& settings) {
  const std::optional<Object> cached = view.get(resources::secrets(), key);
  const Object known(view.remembered());
  if (!known.uid().empty() && (!cached || cached->uid() != known.uid())) {
    if (Plan plan = drop_reference(known, view); !plan.empty()) return plan;
  }
  if (!cached || !names_an_account(*cached)) return Plan().remember({});
  const std::optional<Object> account = account_of(*cached, view);
  if (account && known == *cached) return Plan();

  KEELSON_TRY(const Object secret, view.whole(*cached));
  if (types::core_v1::Secret(secret).type() != kAccountTokenType) return Plan().remember({});
  if (!account) return delete_orphan(*cached);
  KEELSON_TRY(const Object wanted, filled(secret, *account, settings));
  if (wanted == secret) return Plan().remember(cached->value());
  if (types::core_v1::Secret(secret).immutable()) {
    return Plan().warn(secret, "ImmutableToken",
                       "its token, namespace or ca.crt cannot be written, since it is immutable");
  }
  // With the UID of an account that has been replaced, the Secret would be deleted next.
  return Plan().require_unchanged(*account).replace(secret, wanted).remember(cached->value());
}

}  // namespace

Controller account_token_controller(TokenSigner signer, std::string root_ca) {
  return {.name = "serviceaccount-token",
          .resource = resources::secrets(),
          .reconcile = KeyReconciler(reconcile_account_token,
                                     TokenSettings{std::move(signer), std::move(root_ca)}),
          .wanted = names_an_account,
          .caches = account_token_caches()};
}

}  // namespace keelson::controller_manager::identity

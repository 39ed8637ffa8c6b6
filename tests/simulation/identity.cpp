#include "tests/simulation/identity.h"

#include "keelson/base/text.h"
#include "keelson/types/certificates_v1.h"
#include "keelson/types/rbac_v1.h"

#include "apps/controller_manager/controllers.h"
#include "tests/simulation/identity_model.h"

namespace keelson::simulation {
namespace identity {
namespace {

controller_manager::Settings make_settings() {
  const controller_manager::identity::AuthoritySource source(
      [](const CertificateAuthority& authority) { return authority; },
      CertificateAuthority::parse(credentials().authority, credentials().authority_key).value());
  controller_manager::identity::Authorities authorities;
  for (const std::string_view name : {kClientSigner, kKubeletSigner, kServingSigner, kLegacySigner})
    authorities.emplace(name, source);
  return {.controllers = {"csrapproving", "csrsigning", "csrcleaner", "serviceaccount-token",
                          "legacy-service-account-token-cleaner", "bootstrapsigner", "tokencleaner",
                          "clusterrole-aggregation"},
          .root_ca = std::string(kRootCa),
          .identity = {.legacy_token_clean_up_period = 10s,
                       .authorities = authorities,
                       .token_signer = TokenSigner::parse(credentials().token_key).value()}};
}

class Identity final : public Scenario {
 public:
  explicit Identity(Users* users) : users_(*users), dice_(users->dice), model_(&users->store) {
    for (const std::string_view name : {"a", "kube-system", "kube-public"})
      users_.put(Object::make(resources::namespaces(), "", name));
    users_.put(Object::make(resources::config_maps(), "kube-system",
                            "kube-apiserver-legacy-service-account-token-tracking")
                   .with({"data", "since"}, kLongAgo));
    put_cluster_info();
    put_account();
    put_token();
    put_request();
  }

  void wire(Process& process) override {
    static const controller_manager::Settings kSettings = make_settings();
    std::vector<Controller> controllers = controller_manager::make_controllers(kSettings).value();
    for (Controller& controller : controllers) process.add(std::move(controller));
  }

  void edit() override {
    const std::size_t roll = dice_.below(100);
    if (roll < 12) return put_request();
    if (roll < 24) return answer_request();
    if (roll < 38) return put_account();
    if (roll < 52) return put_token();
    if (roll < 64) return edit_token();
    if (roll < 70) return put_pod();
    if (roll < 80) return put_bootstrap_token();
    if (roll < 83) return put_cluster_info();
    if (roll < 93) return put_role();
    const auto object = users_.any(*dice_.one_of(
        {&resources::secrets(), &resources::service_accounts(), &resources::pods(), &roles_}));
    if (object) users_.remove(*object);
  }

  Result<> observe(const Commit& commit) override { return model_.observe(commit); }
  Result<> check_rest() override { return model_.check_rest(); }
  std::function<void()> back_up() override { return backup_of(&model_); }

 private:
  // The fake API server authorizes a group for the subresource of the same name.
  void put_request() {
    const std::vector<SampleRequest>& requests = credentials().requests;
    const std::string_view signer = dice_.one_of<std::string_view>(
        {kKubeletSigner, kKubeletSigner, kKubeletSigner, kClientSigner, kServingSigner,
         kLegacySigner, "example.com/other"});
    const bool serves = (signer == kServingSigner) == dice_.percent(85);
    const Value spec = Value::map(
        {{"request", requests[dice_.below(requests.size())].encoded},
         {"signerName", signer},
         {"usages", Value::array({"digital signature", serves ? "server auth" : "client auth"})},
         {"username", dice_.one_of<std::string_view>({kNodeUser, "someone"})},
         {"groups", Value::array({dice_.one_of({"nodeclient", "selfnodeclient", "others"})})}});
    const Object csr = Object::make(requests_, "", dice_.one_of({"r1", "r2", "r3"}));
    users_.remove(csr);
    users_.put(csr.with({"spec"}, spec));
  }

  // Some answers are dated back, so that a denied request is soon due to be deleted.
  void answer_request() {
    const auto csr = users_.any(requests_);
    if (!csr || csr->value().contains("status")) return;
    Value answer =
        Value::map({{"type", dice_.percent(75) ? "Approved" : "Denied"}, {"status", "True"}});
    if (dice_.percent(40))
      answer =
          answer.with("lastUpdateTime", format_timestamp(wall_time() - 1h + dice_.up_to(2min)));
    users_.put_status(csr->with({"status", "conditions"}, Value::array({answer})));
  }

  // It is often followed at once by a token, as when a chart is installed.
  void put_account() {
    Object account = Object::make(resources::service_accounts(), "a", dice_.one_of({"x", "y"}));
    if (dice_.percent(50)) users_.remove(account);
    if (dice_.percent(50)) {
      account = account.with({"secrets"}, Value::array({Value::map({{"name", any_token_name()}}),
                                                        Value::map({{"name", "pull"}})}));
    }
    users_.put(account);
    if (dice_.percent(50)) put_token();
  }

  std::string_view any_token_name() { return dice_.one_of({"t1", "t2"}); }

  void put_token() {
    const Object secret = Object::make(resources::secrets(), "a", any_token_name())
                              .with({"type"}, dice_.percent(85) ? kTokenType : "Opaque")
                              .with({"data", "note"}, encode_base64(users_.fresh_text()))
                              .with_annotation(kNameKey, dice_.one_of({"x", "x", "y"}));
    users_.remove(secret);
    users_.put(secret);
  }

  void edit_token() {
    const Object* found = users_.store.find(resources::secrets(), Key("a", any_token_name()));
    if (found == nullptr) return;
    const Object secret = *found;
    const std::string today = format_timestamp(wall_time()).substr(0, 10);
    const std::size_t roll = dice_.below(10);
    if (roll < 3) return users_.put(secret.with_label(kInvalidKey, kLongAgo));
    if (roll < 6)
      return users_.put(secret.with_label(kLastUsedKey, dice_.percent(50) ? kLongAgo : today));
    if (roll < 7) return users_.toggle_hold(secret);
    users_.put(secret.without({"data", dice_.one_of({"token", "ca.crt"})}));
  }

  void put_pod() {
    const Object pod = Object::make(resources::pods(), "a", dice_.one_of({"p1", "p2"}));
    const Value volume = Value().with({"secret", "secretName"}, any_token_name());
    users_.remove(pod);
    users_.put(pod.with({"spec", "volumes"}, Value::array({volume})));
  }

  void put_bootstrap_token() {
    const std::string id = dice_.one_of({"aaaaaa", "bbbbbb"});
    Object token = Object::make(resources::secrets(), "kube-system", "bootstrap-token-" + id)
                       .with({"type"}, dice_.percent(85) ? kBootstrapType : "Opaque")
                       .with({"data", "token-id"}, encode_base64(id))
                       .with({"data", "token-secret"}, encode_base64(kBootstrapSecret));
    if (dice_.percent(80))
      token = token.with({"data", "usage-bootstrap-signing"}, encode_base64("true"));
    if (dice_.percent(60)) {
      const Timestamp expiration = wall_time() + (dice_.percent(70) ? dice_.up_to(2min) : 24h);
      token = token.with({"data", "expiration"}, encode_base64(format_timestamp(expiration)));
    }
    users_.put(token);
  }

  void put_cluster_info() {
    users_.put(Object::make(resources::config_maps(), "kube-public", "cluster-info")
                   .with({"data", "kubeconfig"}, users_.fresh_text())
                   .with({"data", "jws-kubeconfig-cccccc"}, "stale"));
  }

  // "low" feeds "high", as view feeds edit.
  void put_role() {
    const std::string_view name = dice_.one_of({"high", "low", "s1", "s2"});
    Object role = Object::make(roles_, "", name);
    const bool is_source = name.starts_with('s');
    if (name != "high")
      role = role.with_label("into", is_source ? dice_.one_of({"high", "low", "low"}) : "high");
    if (!is_source && dice_.percent(80)) {
      const Value selector = Value().with({"matchLabels", "into"}, name);
      return users_.put(
          role.with({"aggregationRule", "clusterRoleSelectors"}, Value::array({selector})));
    }
    const Value verbs = Value::array({is_source ? dice_.one_of({"get", "list"}) : "own"});
    users_.put(role.with({"rules"}, Value::array({Value::map({{"verbs", verbs}})})));
  }

  const Resource& requests_ = types::certificates_v1::CertificateSigningRequest::resource();
  const Resource& roles_ = types::rbac_v1::ClusterRole::resource();
  Users& users_;
  Dice& dice_;
  Model model_;
};

}  // namespace
}  // namespace identity

std::unique_ptr<Scenario> make_identity(Users* users) {
  return std::make_unique<identity::Identity>(users);
}

}  // namespace keelson::simulation

#include "apps/controller_manager/identity/tokens/bootstrap.h"

#include "keelson/server/signing.h"
#include "keelson/types/core_v1.h"

#include "apps/controller_manager/identity/tokens/secrets.h"

namespace keelson::controller_manager::identity {
namespace {

constexpr std::string_view kBootstrapType = "bootstrap.kubernetes.io/token";
constexpr std::string_view kBootstrapPrefix = "bootstrap-token-";
constexpr std::string_view kBootstrapIndex = "bootstrap-tokens";
constexpr std::string_view kSignaturePrefix = "jws-kubeconfig-";

// The API server looks a token up by its name, so a Secret with another name is none.
bool is_named_as_bootstrap_token(const Object& secret) {
  return secret.ns() == "kube-system" && secret.name().starts_with(kBootstrapPrefix);
}

std::vector<std::string> bootstrap_terms(const Object& secret) {
  return is_named_as_bootstrap_token(secret) ? std::vector<std::string>{"all"}
                                             : std::vector<std::string>();
}

CacheOptions bootstrap_token_cache() {
  const FieldSelector by_type({{.field = "type", .value = std::string(kBootstrapType)}});
  return {.query = {.resource = resources::secrets(), .ns = "kube-system", .fields = by_type},
          .indexes = {{std::string(kBootstrapIndex), bootstrap_terms}},
          .fields = {"metadata.resourceVersion"},
          .may_widen = true};
}

// Timestamp::max() for a token that never expires, and nothing when the time is malformed.
std::optional<Timestamp> expiration_of(const Object& token) {
  std::string text = data_of(token, "expiration");
  return text.empty() ? Timestamp::max() : any_time_in(std::move(text));
}

bool may_sign(const Object& token) {
  const std::string_view id = token.name().substr(kBootstrapPrefix.size());
  return types::core_v1::Secret(token).type() == kBootstrapType && id.size() == 6 &&
         id.find_first_of("-.") == std::string_view::npos && data_of(token, "token-id") == id &&
         !data_of(token, "token-secret").empty() &&
         data_of(token, "usage-bootstrap-signing") == "true";
}

Key cluster_info_key() { return {"kube-public", "cluster-info"}; }

bool is_cluster_info(const Object& map) {
  return map.name() == "cluster-info" && map.ns() == "kube-public";
}

// It asks for all before it fails, so that one more run is enough.
Result<std::vector<Object>> whole_bootstrap_tokens(const View& view) {
  std::vector<Object> tokens;
  std::optional<Error> pending;
  for (const Object& cached : view.find(resources::secrets(), kBootstrapIndex, "all")) {
    const Result<Object> token = view.whole(cached);
    if (token) tokens.push_back(*token);
    if (!token) pending = token.error();
  }
  if (pending) return *pending;
  return tokens;
}

Result<Plan> reconcile_cluster_info(const Object& cached, View& view) {
  KEELSON_TRY(const Object map, view.whole(cached));
  const Value& data = types::core_v1::ConfigMap(map).data();
  if (!data.contains("kubeconfig")) return Plan().waiting_for("the key kubeconfig");
  KEELSON_TRY(const std::vector<Object> tokens, whole_bootstrap_tokens(view));

  Plan plan;
  std::vector<Member> wanted(data.members().begin(), data.members().end());
  std::erase_if(wanted,
                [](const Member& each) { return each.name().starts_with(kSignaturePrefix); });
  for (const Object& token : tokens) {
    const std::optional<Timestamp> expiration = expiration_of(token);
    if (!may_sign(token) || !expiration || *expiration <= view.time()) continue;
    if (*expiration != Timestamp::max()) plan.requeue_after(*expiration - view.time());
    const std::string id = data_of(token, "token-id");
    KEELSON_TRY(const std::string signature,
                sign_detached(data["kubeconfig"].as_string(), id, data_of(token, "token-secret")));
    wanted.push_back({std::string(kSignaturePrefix) + id, signature});
  }
  return plan.replace(map, map.with({"data"}, Value::take_map(wanted)));
}

Result<Plan> reconcile_bootstrap_token(const Object& cached, View& view) {
  if (cached.is_deleting()) return Plan();
  KEELSON_TRY(const Object token, view.whole(cached));
  if (types::core_v1::Secret(token).type() != kBootstrapType) return Plan();
  const std::optional<Timestamp> expiration = expiration_of(token);
  if (!expiration) {
    return Plan().warn(token, "InvalidExpiration",
                       "the token is kept, since its expiration is not a time in RFC 3339");
  }
  if (*expiration == Timestamp::max()) return Plan();
  // The delete names the version that was read, so it fails if the time has just been extended.
  if (*expiration <= view.time()) return Plan().remove(token);
  return Plan()
      .requeue_after(*expiration - view.time())
      .waiting_for("its expiration, at " + format_timestamp(*expiration));
}

}  // namespace

Controller bootstrap_signer() {
  return {.name = "bootstrapsigner",
          .resource = resources::config_maps(),
          .reconcile = ObjectReconciler(reconcile_cluster_info),
          .wanted = is_cluster_info,
          .caches = {config_map_cache(cluster_info_key()), bootstrap_token_cache()}};
}

Controller bootstrap_token_cleaner() {
  return {.name = "tokencleaner",
          .resource = resources::secrets(),
          .reconcile = ObjectReconciler(reconcile_bootstrap_token),
          .wanted = is_named_as_bootstrap_token,
          .concurrency = 1,
          .caches = {bootstrap_token_cache()}};
}

}  // namespace keelson::controller_manager::identity

#include "apps/proxy/fleet/members/karmada.h"

#include <algorithm>

#include "keelson/base/log.h"
#include "keelson/base/text.h"
#include "keelson/cache/cache.h"

#include "apps/proxy/fleet/members/options.h"

namespace keelson::proxy::fleet {
namespace {

// Secrets are polled by name and not watched, so that the proxy needs no right to list them.
constexpr Duration kRereadSecretsAfter = 15s;
constexpr Duration kWaitForApiService = 5s;

bool holds(const Value& list, const Value& item) {
  return std::ranges::count(list.items(), item) > 0;
}

Result<bool> has_field(const Object& cluster, const Value& expression) {
  const std::string_view key = expression["key"].as_string();
  const Value& operation = expression["operator"];
  if (key != "provider" && key != "region" && key != "zone") {
    return fail("the field {} is not provider, region or zone", quote(key));
  }
  if (operation != "In" && operation != "NotIn") return fail("a field takes In or NotIn only");
  const auto is_listed = [&](const Value& text) { return holds(expression["values"], text); };
  const bool is_in =
      is_listed(cluster["spec"][key]) ||
      (key == "zone" && std::ranges::any_of(cluster["spec"]["zones"].items(), is_listed));
  return is_in == (operation == "In");
}

Result<bool> is_targeted(const Object& cluster, const Value& target) {
  if (holds(target["exclude"], cluster.name())) return false;
  const Value& names = target["clusterNames"];
  if (names.size() > 0 && !holds(names, cluster.name())) return false;
  if (!target["labelSelector"].is_null()) {
    KEELSON_TRY(const LabelSelector labels, LabelSelector::from_value(target["labelSelector"]));
    if (!labels.matches(cluster.labels())) return false;
  }
  for (const Value& expression : target["fieldSelector"]["matchExpressions"].items()) {
    KEELSON_TRY(const bool matches, has_field(cluster, expression));
    if (!matches) return false;
  }
  return true;
}

Scopes scopes_of(const Object& cluster, const std::vector<Object>& registries) {
  Scopes scopes;
  for (const Object& registry : registries) {
    if (!is_targeted(cluster, registry["spec"]["targetCluster"]).value_or(false)) continue;
    for (const Value& selector : registry["spec"]["resourceSelectors"].items()) {
      scopes[kind_name(selector["kind"].as_string(), selector["apiVersion"].as_string())].emplace(
          selector["namespace"].as_string());
    }
  }
  for (auto& [kind, namespaces] : scopes) {
    if (namespaces.contains("")) namespaces.clear();
  }
  return scopes;
}

Key key_in(const Value& reference) {
  return {reference["namespace"].as_string(), reference["name"].as_string()};
}

Result<ClusterConfig> config_of(const Value& spec, const Value& secret, const Value& signing) {
  if (spec["apiEndpoint"].as_string().empty()) return fail("the Cluster has no apiEndpoint");
  ClusterConfig config;
  KEELSON_TRY(const std::string token, decode_base64(signing["token"].as_string()));
  config.token = trim(token);
  if (config.token.empty()) return fail("the Cluster's Secret is missing, or has no token");
  http::ClientOptions& way = config.connection;
  way.url = spec["apiEndpoint"].as_string();
  if (!way.url.contains("://")) way.url.insert(0, "https://");
  if (!way.url.starts_with("https://")) return fail("the Cluster's apiEndpoint is not https");
  way.tls.skip_verification = spec["insecureSkipTLSVerification"].as_bool();
  if (!way.tls.skip_verification) {
    KEELSON_TRY(way.tls.authorities, decode_base64(secret["caBundle"].as_string()));
  }
  way.proxy_url = spec["proxyURL"].as_string();
  for (const Member& header : spec["proxyHeader"].members()) {
    way.proxy_headers.add(header.name(), header.value.as_string());
  }
  return config;
}

// A Cluster's status changes with every heartbeat, and none of those changes matters here.
Object without_status(const Object& object) {
  return identity_of(object)
      .with({"metadata", "labels"}, object.labels())
      .with({"spec"}, object["spec"]);
}

void report_faults(const Object& registry) {
  const Value& spec = registry["spec"];
  // Each selector is tried alone and without clusterNames, so that no earlier miss hides its error.
  const Value selectors = spec["targetCluster"].without("clusterNames");
  for (const Value& part :
       {selectors.without("fieldSelector"), selectors.without("labelSelector")}) {
    if (const Result<bool> tried = is_targeted(Object(Value::map()), part); !tried) {
      log::error("a ResourceRegistry selects no cluster",
                 {{"name", registry.name()}, {"cause", tried.error().message()}});
    }
  }
  if (!spec["backendStore"]["openSearch"].is_null()) {
    log::warning("backendStore.openSearch is not supported: nothing is written there",
                 {{"name", registry.name()}});
  }
}

// If the Secret cannot be read just now, its last data stays in use.
Task<> read_secret(Client home, Key key, Value* data) {
  const Result<Object> secret = co_await home.get(resources::secrets(), key);
  if (secret || secret.error().reason() == "NotFound") {
    *data = secret ? (*secret)["data"] : Value();
  } else {
    log::warning("cannot read a member's Secret",
                 {{"secret", key.text()}, {"cause", secret.error().message()}});
  }
}

Task<std::map<Key, Value>> read_secrets(Client home, std::vector<Object> clusters,
                                        std::map<Key, Value> last) {
  std::map<Key, Value> secrets;
  Scope read;
  for (const Object& cluster : clusters) {
    for (const std::string_view field : {"secretRef", "impersonatorSecretRef"}) {
      const Key key = key_in(cluster["spec"][field]);
      if (key.name().empty()) continue;
      const auto [at, is_new] = secrets.try_emplace(key, last[key]);
      if (is_new) read.spawn(read_secret(home, key, &at->second));
    }
  }
  co_await read.join();
  co_return secrets;
}

}  // namespace

Resource karmada_clusters() {
  return {"cluster.karmada.io", "v1alpha1", "clusters", "Cluster", false};
}

const Resource& karmada_registries() {
  static const Resource resource{"search.karmada.io", "v1alpha1", "resourceregistries",
                                 "ResourceRegistry", false};
  return resource;
}

const Resource& stored_registries() {
  static const Resource resource{"search.karmada.io", "v1alpha1-crd", "resourceregistries",
                                 "ResourceRegistry", false};
  return resource;
}

std::vector<MemberSpec> karmada_member_specs(const std::vector<Object>& clusters,
                                             const std::vector<Object>& registries,
                                             const std::map<Key, Value>& secrets) {
  const auto data_of = [&](const Value& reference) {
    const auto found = secrets.find(key_in(reference));
    return found != secrets.end() ? found->second : Value();
  };
  std::vector<MemberSpec> all;
  for (const Object& cluster : clusters) {
    if (!is_member_name(cluster.name())) continue;
    const Value& spec = cluster["spec"];
    const Value secret = data_of(spec["secretRef"]);
    const Value impersonator = data_of(spec["impersonatorSecretRef"]);
    MemberSpec member_spec{std::string(cluster.name()), config_of(spec, secret, secret)};
    if (auto config = config_of(spec, secret, impersonator)) member_spec.impersonator = *config;
    member_spec.scopes = scopes_of(cluster, registries);
    for (const auto& [kind, namespaces] : *member_spec.scopes)
      member_spec.resources.push_back(kind);
    member_spec.fingerprint =
        Value::array({secret, impersonator, spec["apiEndpoint"], spec["proxyURL"],
                      spec["proxyHeader"], spec["insecureSkipTLSVerification"]});
    all.push_back(std::move(member_spec));
  }
  return all;
}

Task<> follow_karmada(Client home, std::vector<MemberSpec> fixed, MemberManager* member_manager) {
  Signal changed;
  bool is_behind = false;
  const auto listener = [&](std::span<const Change> changes) {
    is_behind = is_behind || changes.empty();
    for (const auto& [before, after] : changes) {
      if (before && after && before->differs_only_in_version(*after)) continue;
      is_behind = true;
      if (after && after->kind() == "ResourceRegistry") report_faults(*after);
    }
    if (is_behind) changed.notify();
  };
  const Cache clusters(home, {.query = {karmada_clusters()}, .projection = without_status},
                       listener);
  const Cache stored(home, {.query = {stored_registries()}, .projection = without_status},
                     listener);
  std::optional<Cache> served;
  const Instant started = now();
  std::map<Key, Value> secrets;
  while (true) {
    if (!is_behind) co_await changed.wait_until(now() + kRereadSecretsAfter);
    is_behind = false;
    if (clusters.state() == Cache::State::loading || stored.state() == Cache::State::loading) {
      continue;
    }
    // Karmada's version is read only until the CRD has registries. Its APIService may lead to this
    // proxy, which must then become ready without it.
    if (!stored.snapshot().list().empty()) {
      served.reset();
    } else if (!served) {
      served.emplace(home,
                     CacheOptions{.query = {karmada_registries()}, .projection = without_status},
                     listener);
    }
    if (served && served->state() == Cache::State::loading &&
        (stored.state() == Cache::State::absent || now() < started + kWaitForApiService)) {
      co_await changed.wait_until(now() + 1s);
      is_behind = true;
      continue;
    }
    const Cache& registries = served ? *served : stored;
    const std::vector<Object> known = clusters.snapshot().list();
    secrets = co_await read_secrets(home, known, secrets);
    std::vector<MemberSpec> all = fixed;
    std::ranges::move(karmada_member_specs(known, registries.snapshot().list(), secrets),
                      std::back_inserter(all));
    member_manager->set(all);
  }
}

}  // namespace keelson::proxy::fleet

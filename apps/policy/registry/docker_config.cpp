#include "apps/policy/registry/docker_config.h"

#include <algorithm>
#include <tuple>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/wildcard.h"

namespace keelson::policy::registry {
namespace {

// The registry and the path of a key such as "https://index.docker.io/v1/" or "ghcr.io/team".
std::pair<std::string, std::string> split_config_key(std::string_view key) {
  if (const std::size_t scheme = key.find("://"); scheme != std::string_view::npos) {
    key.remove_prefix(scheme + 3);
  }
  const std::string_view host = key.substr(0, key.find('/'));
  std::string_view path = key.substr(host.size());
  if (path.starts_with("/v1/") || path.starts_with("/v2/")) path.remove_prefix(3);
  while (path.starts_with('/')) path.remove_prefix(1);
  while (path.ends_with('/')) path.remove_suffix(1);
  return {canonical_registry(host), std::string(path)};
}

bool matches_registry(std::string_view pattern, std::string_view registry) {
  // The port is cut off first, so that no wildcard stands for one.
  const auto port_of = [](std::string_view host) {
    return host.substr(std::min(host.find(':'), host.size()));
  };
  return port_of(pattern) == port_of(registry) &&
         std::ranges::equal(split(pattern, '.'), split(registry, '.'),
                            [](auto wanted, auto label) { return wildcard_match(wanted, label); });
}

Result<Login> read_login(const Value& entry) {
  Login login{.user = std::string(entry["username"].as_string()),
              .password = std::string(entry["password"].as_string()),
              .identity_token = std::string(entry["identitytoken"].as_string()),
              .registry_token = std::string(entry["registrytoken"].as_string())};
  std::string encoded(entry["auth"].as_string());
  if (encoded.empty()) return login;
  // Some tools leave the padding out.
  while (!encoded.contains('\n') && encoded.size() % 4 != 0) encoded += '=';
  const std::string pair = decode_base64(encoded).value_or("");
  const std::size_t colon = pair.find(':');
  if (colon == std::string::npos) return fail("`auth` is not the base64 of USER:PASSWORD");
  login.user = pair.substr(0, colon);
  login.password = pair.substr(colon + 1);
  return login;
}

}  // namespace

Result<> DockerConfig::add_logins(const Value& auths) {
  for (const Member& entry : auths.members()) {
    const Result<Login> login = read_login(entry.value);
    auto [registry, path] = split_config_key(entry.name());
    if (!login) return login.error().within("the entry for " + quote(registry));
    if (*login != Login()) entries_.push_back({std::move(registry), std::move(path), *login});
  }
  return {};
}

Result<DockerConfig> DockerConfig::parse(std::string_view json) {
  DockerConfig config;
  if (trim(json).empty()) return config;
  KEELSON_TRY(const Value root, parse_json(json));
  if (!root.is_map()) return fail("it is not a JSON object");
  KEELSON_CHECK(config.add_logins(root["auths"]));
  config.helpers_ = root["credHelpers"];
  config.default_helper_ = root["credsStore"].as_string();
  return config;
}

Result<DockerConfig> DockerConfig::of_secret(const Value& secret) {
  const bool is_old_form = secret["type"].as_string() == "kubernetes.io/dockercfg";
  if (!is_old_form && secret["type"].as_string() != "kubernetes.io/dockerconfigjson") {
    return fail("its type is not kubernetes.io/dockerconfigjson");
  }
  const Value& encoded = secret["data"][is_old_form ? ".dockercfg" : ".dockerconfigjson"];
  KEELSON_TRY(const std::string json, decode_base64(encoded.as_string()));
  KEELSON_TRY(const Value root, parse_json(json));
  DockerConfig config;
  KEELSON_CHECK(config.add_logins(is_old_form ? root : root["auths"]));
  return config;
}

std::optional<Login> DockerConfig::login_for(std::string_view registry,
                                             std::string_view path) const {
  const auto rank = [](const Entry& entry) {
    return std::tuple(!has_wildcard(entry.registry), entry.path.size());
  };
  const Entry* best = nullptr;
  for (const Entry& entry : entries_) {
    const bool covers = entry.path.empty() || path == entry.path ||
                        (path.starts_with(entry.path) && path[entry.path.size()] == '/');
    if (!covers || !matches_registry(entry.registry, registry)) continue;
    if (best == nullptr || rank(entry) > rank(*best)) best = &entry;
  }
  return best != nullptr ? std::optional(best->login) : std::nullopt;
}

std::string DockerConfig::helper_for(std::string_view registry) const {
  for (const Member& helper : helpers_.members()) {
    if (split_config_key(helper.name()).first == registry) {
      return std::string(helper.value.as_string());
    }
  }
  return default_helper_;
}

Result<std::optional<Login>> parse_helper_output(std::string_view output) {
  if (output.contains("credentials not found")) return std::optional<Login>();
  const Value reply = parse_json(output).value_or(Value());
  if (!reply["Secret"].is_string()) return fail("it printed no login");
  const std::string user(reply["Username"].as_string());
  const std::string secret(reply["Secret"].as_string());
  if (secret.empty()) return std::optional<Login>();
  return std::optional(user == "<token>" ? Login{.identity_token = secret} : Login{user, secret});
}

}  // namespace keelson::policy::registry

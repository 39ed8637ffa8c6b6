#include "apps/policy/registry/keychain.h"

#include <algorithm>
#include <cstdlib>

#include "keelson/api/names.h"
#include "keelson/async/child_process.h"
#include "keelson/base/file.h"
#include "keelson/base/text.h"

namespace keelson::policy::registry {
namespace {

// The reason of an error that is certain, and so no cause to stop looking for a login.
constexpr std::string_view kUnusableSecret = "UnusableSecret";
constexpr Duration kHelperLoginLife = 5min;

// The provider whose cloud has this registry, or "".
std::string_view cloud_of(std::string_view registry) {
  if (registry.contains(".dkr.ecr") || registry == "public.ecr.aws") return "amazon";
  if (registry.contains(".azurecr.")) return "azure";
  const bool is_googles =
      registry == "gcr.io" || registry.ends_with(".gcr.io") || registry.ends_with(".pkg.dev");
  return is_googles ? "google" : "";
}

std::string docker_config_path() {
  const std::string folder = environment_variable("DOCKER_CONFIG");
  return (folder.empty() ? environment_variable("HOME") + "/.docker" : folder) + "/config.json";
}

}  // namespace

std::string environment_variable(const std::string& name) {
  const char* value = secure_getenv(name.c_str());
  return value != nullptr ? value : "";
}

std::optional<Key> secret_key(std::string_view reference, std::string_view default_ns) {
  if (reference.starts_with('/')) reference.remove_prefix(1);
  const std::size_t slash = reference.find('/');
  const std::string_view ns =
      slash == std::string_view::npos ? default_ns : reference.substr(0, slash);
  const std::string_view name = reference.substr(slash + 1);
  if (!is_dns_label(ns) || !is_dns_subdomain(name)) return std::nullopt;
  return Key(ns, name);
}

Result<std::vector<Key>> Keychain::secrets_for(const ImageQuery& query) const {
  std::vector<Key> keys;
  if (!cluster_) return keys;
  const bool is_confined = !query.policy_ns.empty();
  const std::string& home = is_confined ? query.policy_ns : options_->ns;
  for (const std::string& name : query.credentials.secrets) {
    const std::optional<Key> key = secret_key(name, home);
    if (!key) return fail("no Secret can be named {}", quote(name));
    if (is_confined && key->ns() != home) {
      return fail("a policy in {} cannot use the Secret {}", home, key->text());
    }
    keys.push_back(*key);
  }
  std::size_t from_pod = 0;
  for (const std::string& name : query.credentials.pod_secrets) {
    const std::optional<Key> key = secret_key(name, "");
    if (key && (!is_confined || key->ns() == home) && ++from_pod <= kMaxSecrets) {
      keys.push_back(*key);
    }
  }
  for (const std::string& name : options_->pull_secrets) {
    if (const auto key = secret_key(name, home); key && !is_confined) keys.push_back(*key);
  }
  return keys;
}

// One that is missing is asked for each time, since it may have just been made.
Task<Keychain::Config> Keychain::read_secret(Key key) {
  const Result<Object> found = co_await cluster_->get(resources::secrets(), key);
  const int code = found ? 0 : found.error().code();
  if (code == 404) co_return Error("it does not exist", kUnusableSecret);
  if (!found && code != 403) co_return found.error();
  Result<DockerConfig> parsed =
      found ? DockerConfig::of_secret(found->value()) : fail("keelson may not read it");
  const Config config = parsed ? Config(std::make_shared<const DockerConfig>(*std::move(parsed)))
                               : Error(parsed.error().message(), kUnusableSecret);
  configs_.put(std::string(key.text()), config, kFreshFor, found ? found->value().weight() : 0);
  co_return config;
}

Task<Keychain::Config> Keychain::secret(Key key) {
  const std::string name(key.text());
  if (const auto* known = configs_.find(name)) co_return known->value;
  co_return co_await reading_.run(name, with_timeout(options_->timeout, read_secret(key)));
}

Keychain::Config Keychain::docker_config() {
  // No Secret's key is empty.
  if (const auto* known = configs_.find("")) return known->value;
  const std::string path = docker_config_path();
  Result<std::string> text = read_file(path);
  if (!text && text.error().reason() == "NotFound") text = std::string();
  Result<DockerConfig> parsed = text ? DockerConfig::parse(*text) : text.error();
  Config config = parsed ? Config(std::make_shared<const DockerConfig>(*std::move(parsed)))
                         : parsed.error().within(path);
  configs_.put("", config, kFreshFor);
  return config;
}

Task<Result<std::optional<Login>>> Keychain::ask_helper(std::string helper, std::string registry) {
  const std::string program = "docker-credential-" + helper;
  if (helper.contains('/')) co_return fail("{} is not the name of a program", quote(program));
  const Semaphore::Permit turn = co_await helper_turns_.acquire();
  const Result<std::string> output = co_await with_timeout(
      options_->timeout / 2,
      output_of({.arguments = {program, "get"},
                 .input = registry == kDockerHub ? "https://index.docker.io/v1/" : registry,
                 .ignores_exit_code = true}));
  Result<std::optional<Login>> login = output ? parse_helper_output(*output) : output.error();
  if (!login) login = login.error().within(program);
  helper_logins_.put(helper + " " + registry, login, login ? kHelperLoginLife : kFreshFor);
  co_return login;
}

Task<Result<std::optional<Login>>> Keychain::docker_login(ImageName image) {
  KEELSON_CO_TRY(const auto config, docker_config());
  const std::optional<Login> written = config->login_for(image.registry, image.path);
  const std::string helper = config->helper_for(image.registry);
  if (helper.empty()) co_return written;
  const std::string key = helper + " " + image.registry;
  Result<std::optional<Login>> login;
  if (const auto* known = helper_logins_.find(key)) {
    login = known->value;
  } else {
    login = co_await asking_helpers_.run(
        key, with_timeout(options_->timeout, ask_helper(helper, image.registry)));
  }
  if (written && !login.value_or(std::nullopt)) co_return written;
  co_return login;
}

Task<Result<Repository>> Keychain::open(ImageName image, const ImageQuery* query) {
  std::vector<Login> logins;
  std::vector<std::string> hints;
  const auto add = [&](const std::optional<Login>& login) {
    if (login && logins.size() < kMaxLogins && std::ranges::count(logins, *login) == 0) {
      logins.push_back(*login);
    }
  };
  KEELSON_CO_TRY(const std::vector<Key> secrets, secrets_for(*query));
  for (const Key& key : secrets) {
    const Config config = co_await secret(key);
    if (config) {
      add((*config)->login_for(image.registry, image.path));
      continue;
    }
    hints.push_back(fmt::format("the Secret {}: {}", key.text(), config.error().message()));
    if (config.error().reason() != kUnusableSecret) co_return Error(hints.back());
  }
  const std::vector<std::string>& own = query->credentials.providers;
  const auto names = [&](std::string_view provider) {
    return std::ranges::count(options_->providers, provider) + std::ranges::count(own, provider) >
           0;
  };
  if (cluster_ && !query->policy_ns.empty()) {
    hints.emplace_back("a namespaced policy logs in only with its own namespace's Secrets");
  } else if (!options_->reads_docker_config) {
    hints.emplace_back("Docker's logins are used only with --registry");
  } else {
    if (options_->providers.empty() || names("default")) {
      const Result<std::optional<Login>> login = co_await docker_login(image);
      add(login.value_or(std::nullopt));
      if (!login) hints.push_back(login.error().message());
    }
    if (image.registry == "ghcr.io" && names("github")) {
      const std::string token = environment_variable("GITHUB_TOKEN");
      if (!token.empty()) add(Login{"unset", token});
    }
  }
  if (const std::string_view cloud = cloud_of(image.registry); !cloud.empty() && names(cloud)) {
    hints.push_back(fmt::format(
        "the credential provider {} is not supported: use a pull Secret or a credential helper",
        cloud));
  }
  co_return Repository(image, std::move(logins),
                       options_->allows_insecure || query->credentials.allows_insecure,
                       join(hints, "; "));
}

}  // namespace keelson::policy::registry

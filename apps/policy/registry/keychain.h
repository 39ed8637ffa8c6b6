#pragma once

#include <optional>
#include <string>

#include "keelson/client/client.h"

#include "apps/policy/engine/images/query.h"
#include "apps/policy/registry/client.h"
#include "apps/policy/registry/options.h"

namespace keelson::policy::registry {

// Of "name" or "namespace/name". It is nothing if no Secret can be named so.
std::optional<Key> secret_key(std::string_view reference, std::string_view default_ns);

// Finds the logins that a query may use for a repository. One loop.
//
// They are, in this order, those in the policy's Secrets, in the reviewed Pod's, and then the
// server's own: --image-pull-secrets, Docker's config and GITHUB_TOKEN. In a cluster, a namespaced
// policy gets only those in its own namespace's Secrets.
class Keychain {
 public:
  using OneLoop = void;

  // How long a Secret or Docker's config is used before it is read again.
  static constexpr Duration kFreshFor = 5s;
  static constexpr std::size_t kMaxSecrets = 32;
  static constexpr std::size_t kMaxLogins = 8;

  // The options must outlive it. Without a cluster there are no Secrets.
  Keychain(const Options* options, std::optional<Client> cluster)
      : options_(options), cluster_(std::move(cluster)) {}

  // A source that is missing or forbidden is passed over, since the image may be public. The
  // repository's hint tells of it.
  Task<Result<Repository>> open(ImageName image, const ImageQuery* query);

 private:
  using Config = Result<std::shared_ptr<const DockerConfig>>;

  Result<std::vector<Key>> secrets_for(const ImageQuery& query) const;
  Task<Config> secret(Key key);
  Task<Config> read_secret(Key key);
  Config docker_config();
  Task<Result<std::optional<Login>>> docker_login(ImageName image);
  Task<Result<std::optional<Login>>> ask_helper(std::string helper, std::string registry);

  const Options* options_;
  std::optional<Client> cluster_;
  ExpiringCache<Config> configs_{1024};
  ExpiringCache<Result<std::optional<Login>>> helper_logins_{256};
  Semaphore helper_turns_{4};
  SingleFlight<std::string, Config> reading_;
  SingleFlight<std::string, Result<std::optional<Login>>> asking_helpers_;
};

// The variable's value, or "".
std::string environment_variable(const std::string& name);

}  // namespace keelson::policy::registry
